// The processor time that the simulator's steps take, rounded from the runs of
// benchmarks/simulator.py. Decisions rest on counted steps and never on a clock, so that a job has
// the same result on every machine.
#pragma once

#include "backend_sim/network/sharing_effort.hpp"
#include "plait/types.hpp"

namespace plait::sim {

inline constexpr Seconds time_to_record_task = 3e-7;
inline constexpr Seconds time_to_simulate_task = 4e-7;
/// Beside other jobs, with its part of the sharing of bandwidth.
inline constexpr Seconds time_to_simulate_shared_task = 6e-7;
/// In one round of the search for symmetry.
inline constexpr Seconds time_to_compare_channel = 1e-7;
inline constexpr Seconds time_to_compare_wire = 2e-8;
inline constexpr Seconds time_to_solve_flow = 2.5e-7;
/// For each resource of a flow that starts or is solved.
inline constexpr Seconds time_to_visit_use = 1.2e-8;

/// Fewer ranks than this, or classes of them, are never approximated. Their job can be long only
/// because each has much to do, which lockstep does not shorten.
inline constexpr int fewest_to_approximate = 64;
/// About so many classes remain if a job is held in lockstep as far as it can be.
inline constexpr double fewest_classes = 16;

inline Seconds time_spent(std::uint64_t tasks, const SharingEffort& sharing) {
  return static_cast<double>(tasks) * time_to_simulate_task +
         static_cast<double>(sharing.flows_solved) * time_to_solve_flow +
         static_cast<double>(sharing.uses_visited) * time_to_visit_use;
}

}  // namespace plait::sim
