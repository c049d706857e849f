// Runs one job on a Machine: it gives the ranks their memory and lanes, and names them in messages.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend_sim/job/job.hpp"
#include "backend_sim/job/lane_source.hpp"
#include "backend_sim/job/simulated_ranks.hpp"

namespace plait::sim {

class JobRunner {
 public:
  /// Calls the job at the machine's present time. `done` is called when all ranks have finished.
  JobRunner(Machine& machine, Job job, std::shared_ptr<const SimulatedRanks> simulated,
            int communicator, Tagger tagger, std::function<void()> done);
  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;
  ~JobRunner();

  /// To be called if the machine is about to be destroyed, so that nothing is tidied up in it.
  void abandon() {
    lanes_.clear();
    regions_.clear();
  }

  const Job& job() const { return job_; }
  /// For period skipping, which moves the lanes and the job's time ahead.
  JobContext& context() { return context_; }
  std::deque<LaneSource>& lanes() { return lanes_; }
  Seconds time_skipped() const { return context_.skipped; }
  std::uint64_t tasks_simulated() const {
    return context_.tasks_simulated + context_.repeats_simulated;
  }
  /// The part of its tasks that have begun, from 0 to 1.
  double fraction_done() const;
  /// Numbered in the cluster. Some may be listed twice.
  std::vector<Rank> unfinished_ranks() const;

  /// For error messages. Each returns nothing if the queue or memory belongs to another job.
  std::optional<std::string> name_present_task(QueueId queue) const;
  std::optional<std::string> name_task(QueueId queue, std::uint64_t number) const;
  std::optional<std::string> name_range(Address address, Bytes length) const;

 private:
  std::vector<verify::Placement> place_ranks();
  void place_buffers(Rank rank, verify::Placement& placement);
  RegionId keep(RegionId region);
  void lane_finished(Seconds issued);
  const LaneSource* source_of(QueueId queue) const;

  Machine& machine_;
  Job job_;
  std::shared_ptr<const SimulatedRanks> ranks_;
  double all_tasks_ = 0;
  std::vector<RegionId> regions_;
  JobContext context_;
  std::function<void()> done_;
  std::deque<LaneSource> lanes_;
  std::size_t lanes_finished_ = 0;
  Seconds all_issued_ = 0;
};

}  // namespace plait::sim
