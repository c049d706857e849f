// Runs collectives on simulated ranks, with real data or for their time alone.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend_sim/machine.hpp"
#include "core/algorithms/team.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/schedule.hpp"

namespace plait::sim {

/// A rank's memory. The two may overlap, as an in-place call's do.
struct Buffers {
  std::span<const std::byte> input;
  std::span<std::byte> output;
};

/// A finished task of a job.
struct TaskEvent {
  /// The cluster's rank. The task's peer is the team's.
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
  /// count that is no power of two. A few islands' schedules can then speak for a large team.
  bool uniform = false;
  /// Sees every task of every rank, so nothing is folded or skipped.
  std::function<void(const TaskEvent&)> on_task{};
  /// Setting it, from any thread or a signal handler, ends the job with a JobFailure. It must
  /// outlive the simulation.
  const std::atomic<bool>* cancel = nullptr;
};

struct Outcome {
  /// From the call until the last rank finishes, divided by the iterations.
  Seconds time = 0;
  /// The wire that was busy for longest.
  std::string bottleneck;
  /// For each wire, the time that its bytes take at its full bandwidth, divided by the iterations.
  std::vector<Seconds> wire_busy{};
  /// Tasks that were simulated, after shortcuts.
  std::uint64_t tasks = 0;
  SharingEffort sharing{};
};

/// Throws RuleViolation for a schedule that breaks a rule, and JobFailure if it cannot finish.
Outcome run(const Job& job);

/// Roughly what `run` will take, from a few ranks' schedules.
struct Estimate {
  /// Over all ranks and iterations, before shortcuts.
  double tasks = 0;
  /// On one core of a laptop.
  Seconds cpu_time = 0;
  /// Beyond the job's own buffers.
  Bytes memory = 0;
};
/// How much of a job will be simulated, which can be said before it has buffers or an observer.
enum class Extent : std::uint8_t {
  shortened,    ///< As little as the job allows.
  every_task,   ///< As for a trace, or in a Simulation.
  out_of_step,  ///< The same, beside jobs that began at other times.
  with_data,
};
/// With a `scale`, it is for a job of that many times the rounds.
Estimate estimate(const Job& job, Extent extent = Extent::shortened, double scale = 1);

/// Jobs that run at once on one cluster and contend for it. Their teams may overlap: each has its
/// own lanes, scratch and issuer, as a communicator with its own stream and thread does.
class Simulation {
 public:
  /// `options.exact` stands for that of the jobs, and only with `options.strict` are they checked
  /// for races.
  explicit Simulation(Cluster cluster, MachineOptions options = {});
  ~Simulation();

  /// Calls the job now, and `done` when its last rank has finished. Callbacks may start more.
  void start(Job job, std::function<void()> done = {});
  void after(Seconds delay, std::function<void()> call);
  /// Runs until all is done. Throws as `run` does.
  void run();

  Seconds now() const;
  /// Of all jobs so far. Its time is that at which the last of them ended.
  Outcome outcome() const;

 private:
  friend Outcome run(const Job& job);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::sim
