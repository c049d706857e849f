// Runs collectives on simulated ranks, with real data or for their time alone.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
  /// For each wire, the time that its bytes take at its full bandwidth, divided by the iterations.
  std::vector<Seconds> wire_busy{};
  /// Tasks that were simulated, after shortcuts.
  std::uint64_t tasks = 0;
  SharingEffort sharing{};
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
