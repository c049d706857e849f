// One collective call to be simulated.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "backend_sim/device/machine.hpp"
#include "core/algorithms/team.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/schedule.hpp"
#include "plait/predict.hpp"

namespace plait::sim {

/// A rank's memory. The two may overlap, as an in-place call's do.
struct Buffers {
  std::span<const std::byte> input;
  std::span<std::byte> output;
};

/// A finished task of a job.
struct TaskEvent {
  /// This is numbered in the cluster, whereas the task's peer is numbered in the team.
  Rank rank = 0;
  Task task;
  TaskTimes times;
  /// Unique within a simulation, and counted from 0.
  Tag id = no_tag;
  /// The task that this one had to wait for: a wait's signal, unless that came first, or the
  /// transfer ahead on a posted channel.
  Tag cause = no_tag;
};

struct Job {
  /// Its engine sets the costs.
  Team team;
  Calls calls;
  /// Records a rank's schedule. It may be asked for any rank, any number of times.
  std::function<Schedule(Rank)> schedule;
  /// One for each rank, or none to simulate time alone.
  std::vector<Buffers> buffers{};
  /// Calls issued back to back.
  int iterations = 1;
  /// Turns off every shortcut.
  bool exact = false;
  /// `simgrid` implies `exact`.
  Simulator simulator = Simulator::fast;
  /// The algorithm promises that no island is special, except through a root, a short tail or a
  /// count that is no power of two. A few islands' schedules are then enough to infer those of a
  /// large team.
  bool uniform = false;
  /// If set, it records a rank's schedule for a shorter call of the same kind, in which each rank
  /// has the same peers. The roles of a large team can then be told from these.
  std::function<Schedule(Rank)> outline{};
  /// Sees every task of every rank, which turns off symmetry reduction and period skipping.
  std::function<void(const TaskEvent&)> on_task{};
  /// Setting it, from any thread or a signal handler, ends the job with a JobFailure. It must
  /// outlive the simulation.
  const std::atomic<bool>* cancel = nullptr;
  /// If an exact simulation would take more processor time than this, ranks that are only roughly
  /// alike are held in lockstep.
  Seconds effort = usual_effort;
  /// In a Simulation: the hosts began to launch the call so long before the job starts.
  Seconds head_start = 0;
};

inline bool uses_shortcuts(const Job& job) {
  return !job.exact && job.simulator == Simulator::fast;
}

}  // namespace plait::sim
