// A machine and the jobs that run on it. Simulation and `run` are both built on this.
#pragma once

#include <optional>
#include <set>

#include "backend_sim/device/id_map.hpp"
#include "backend_sim/job/diagnosis.hpp"
#include "backend_sim/job/job_runner.hpp"
#include "backend_sim/shortcuts/period_skipper.hpp"
#include "backend_sim/simulation.hpp"

namespace plait::sim {

/// Throws InputError if the job's parts do not fit each other.
void check_job(const Job& job);

class SimulationState {
 public:
  SimulationState(Cluster cluster, MachineOptions options);
  SimulationState(const SimulationState&) = delete;
  SimulationState& operator=(const SimulationState&) = delete;
  ~SimulationState();

  Machine& machine() { return machine_; }
  void start(Job job, Prepared simulated, std::function<void()> done);
  /// Runs until all is done, and throws as sim::run does. It asks `gives_up` after each instant at
  /// which a job is unfinished, and returns false as soon as that says so.
  bool run(const std::function<bool()>& gives_up = {});
  /// The mean over all jobs so far, from 0 to 1.
  double fraction_done() const;
  Outcome outcome() const;

  struct Attempt {
    /// Nothing if it was given up.
    std::optional<Outcome> outcome{};
    /// The processor time that the whole has taken, or would have.
    Seconds cost = 0;
  };
  /// Starts and runs the only job. It gives up once it expects to take more processor time than
  /// `limit`.
  Attempt run_alone(const Job& job, Prepared simulated, bool skipping, Seconds limit = never);

 private:
  /// A task that an observer has yet to see.
  struct Watched {
    const Job* job = nullptr;
    Rank rank = 0;
    Task task;
  };

  MachineOptions with_hooks(MachineOptions options);
  void finish(int communicator, const std::function<void()>& done);

  Cluster cluster_;
  std::set<Prepared> with_bundles_;
  Machine machine_;
  JobRunners runners_;
  int next_communicator_ = 0;
  int running_ = 0;
  std::size_t started_ = 0;
  std::vector<const std::atomic<bool>*> cancel_flags_;
  IdMap<Tag, Watched> watched_;
  Tag next_tag_ = 0;
  Seconds last_end_ = 0;
  std::uint64_t tasks_ = 0;
  bool in_lockstep_ = false;
  std::optional<PeriodSkipper> skipper_;
};

}  // namespace plait::sim
