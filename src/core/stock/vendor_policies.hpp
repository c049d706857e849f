// How HCCL issues its schedules, in the options that the shared algorithms offer.
#pragma once

#include "core/algorithms/schedule_policy.hpp"

namespace plait {

/// One lane starts all others, lanes are issued one after another, every step finishes its own
/// handshake, and the levels of a topology take turns. On one server, HCCL's empty level between
/// servers still copies each block to the other half of its buffer.
inline constexpr SchedulePolicy hccl_policy{.copy_between_halves = true};

/// For the few algorithms of A3 whose levels work at the same time.
inline constexpr SchedulePolicy hccl_overlapped_policy{
    .spread_signals = true, .batch_step_handshakes = true, .overlap_levels = true};

}  // namespace plait
