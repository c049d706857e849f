// Several jobs that share a cluster, each on ranks of its own.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "replay/replay.hpp"

namespace plait::replay {

struct JobTimes {
  StepTimes alone;
  /// The mean of the job's steps while all the others run.
  StepTimes together;
  /// How many steps that is.
  int steps = 1;
};

/// All jobs start at once, and each repeats its step until every job has finished one.
class JobMix {
 public:
  /// The workloads must be on different ranks of the cluster: see `placed_on`.
  JobMix(std::span<const std::shared_ptr<const Workload>> workloads, const Cluster& cluster,
         const Settings& settings);

  /// What `run` will take at least.
  HostUsage cost() const;
  /// Throws InputError if one job is so much shorter than another that its repetitions do not fit.
  /// The tracer sees the jobs together.
  std::vector<JobTimes> run(Tracer* tracer = nullptr, const Replay::Admit& admit = {});

 private:
  Workload merged(std::span<const int> repeats) const;

  std::deque<Replay> jobs_;
  Cluster cluster_;
  Settings settings_;
};

}  // namespace plait::replay
