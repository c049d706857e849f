// Runs collectives on simulated ranks, with real data or for their time alone.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend_sim/host_usage.hpp"
#include "backend_sim/job/job.hpp"  // IWYU pragma: export
#include "backend_sim/machine.hpp"

namespace plait::sim {

struct Outcome {
  /// From the call until the last rank finishes, divided by the iterations.
  Seconds time = 0;
  /// The wire that was busy for longest.
  std::string bottleneck;
  /// For each wire that was used, in ascending order. Times are divided by the iterations.
  std::vector<WireTime> wire_busy{};
  /// Tasks that were simulated, after shortcuts.
  std::uint64_t tasks = 0;
  SharingEffort sharing{};
  /// Ranks that are not exactly alike were held in lockstep.
  bool in_lockstep = false;

  bool is_approximate() const { return in_lockstep || sharing.is_approximate(); }
};

/// Throws RuleViolation for a schedule that breaks a rule, and JobFailure if it cannot finish.
Outcome run(const Job& job);

/// How much of a job will be simulated, which can be said before it has buffers or an observer.
enum class Extent : std::uint8_t {
  shortened,    ///< As little as the job allows.
  every_task,   ///< As for a trace, or in a Simulation.
  out_of_step,  ///< The same, beside jobs that began at other times.
  with_data,
};
/// Roughly what `run` will take beyond the job's own buffers, judged from a few ranks' schedules.
/// With a `scale`, the estimate is for a job whose schedules are that many times as long.
HostUsage host_usage_of(const Job& job, Extent extent = Extent::shortened, double scale = 1);

struct SimulatedRanks;
/// The schedules of a job, ready to run for their time alone, any number of times.
using Prepared = std::shared_ptr<const SimulatedRanks>;
Prepared prepare(const Job& job);
/// The same for a rough simulation beside other jobs. It holds as many ranks in lockstep as leave
/// the job's time alone within 1%, and with them the ranks of `copies`: other teams that run the
/// same schedules at the same time. Null if the job's ranks cannot stand for any others. The job
/// must use shortcuts, and have no buffers or observer.
Prepared prepare_in_lockstep(const Job& job, std::span<const Team> copies);

class SimulationState;

/// Jobs that run at once on one cluster and contend for it. Their teams may overlap: each has its
/// own lanes, scratch and issuer, as a communicator with its own stream and thread does.
class Simulation {
 public:
  /// The jobs share one machine, so `options.exact` and `options.simulator` apply in place of their
  /// own. They are checked for races only with `options.strict`.
  explicit Simulation(Cluster cluster, MachineOptions options = {});
  ~Simulation();

  /// Calls the job now, and `done` when its last rank has finished. Callbacks may start more.
  void start(Job job, std::function<void()> done = {});
  /// The same with schedules that were prepared for the job. The machine must not be strict.
  void start(Job job, Prepared prepared, std::function<void()> done);
  void after(Seconds delay, std::function<void()> call);
  /// Runs until all is done, and calls `after_instant` whenever the clock is about to move while a
  /// job is unfinished. Throws as `run` does.
  void run(const std::function<void()>& after_instant = {});

  Seconds now() const;
  /// The mean over all jobs so far, from 0 to 1. It takes time in proportion to those unfinished.
  double fraction_done() const;
  /// Of all jobs so far. Its time is that at which the last of them ended.
  Outcome outcome() const;

 private:
  std::unique_ptr<SimulationState> state_;
};

}  // namespace plait::sim
