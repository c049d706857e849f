// Keeps a call whose shares are unaligned away from the slow path of the DMA engines.
#pragma once

#include <array>

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// Whether the call's shares start at offsets that slow the product's transfers down.
bool has_unaligned_shares(const DeviceModel& device, Engine engine, const Call& call);
inline bool has_unaligned_shares(const Team& team, const Call& call) {
  return has_unaligned_shares(team.cluster().product().device, team.engine(), call);
}

/// The highest rate of one transfer on the caller's buffer in this call, without and with a
/// reduction, if all peers of an island are served at once. It is unlimited for aligned shares.
std::array<BytesPerSecond, 2> rates_on_user_memory(const Team& team, Engine engine,
                                                   const Call& call);

/// Whether `realigned` changes how this call runs, because that is expected to save time.
bool is_worth_realigning(const Team& team, const Call& call);

/// The same algorithm, except that a call that is worth it runs in two parts, both through scratch:
/// the longest aligned part of each share, and then the few bytes that remain. Only local copies
/// touch the caller's buffers, and the first part's blocks are all aligned in scratch.
Algorithm realigned(Algorithm algorithm);

}  // namespace plait
