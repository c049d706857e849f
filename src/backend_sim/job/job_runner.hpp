// One job on a Machine: it gives the ranks their memory and lanes, and names them in messages.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend_sim/job/lane_source.hpp"
#include "backend_sim/job/simulated_ranks.hpp"
#include "backend_sim/shortcuts/period_skipper.hpp"
#include "backend_sim/simulation.hpp"

namespace plait::sim {

class JobRunner {
 public:
  /// Calls the job at the machine's present time. `done` is called when all ranks have finished.
  JobRunner(Machine& machine, Job job, Cast cast, int communicator, Tagger tagger,
            std::function<void()> done);
  JobRunner(const JobRunner&) = delete;
  JobRunner& operator=(const JobRunner&) = delete;
  ~JobRunner();

  const Job& job() const { return job_; }
  /// It must not outlive this.
  Skipper skipper() { return {stage_, feeds_, job_.team.cluster().wires()}; }
  Seconds time_skipped() const { return stage_.skipped; }
  std::uint64_t tasks_simulated() const;
  /// Of the cluster.
  std::vector<Rank> unfinished_ranks() const;

  /// These name what belongs to this job, and give nothing for what does not.
  std::optional<std::string> name_present_task(QueueId queue) const;
  std::optional<std::string> name_task(QueueId queue, std::uint64_t number) const;
  std::optional<std::string> name_range(Address address, Bytes length) const;

 private:
  std::vector<verify::Placement> place_ranks();
  void place_buffers(Rank rank, verify::Placement& placement);
  RegionId keep(RegionId region);
  void lane_finished(Seconds issued);
  const Feed* feed_of(QueueId queue) const;

  Machine& machine_;
  Job job_;
  Cast cast_;
  std::vector<RegionId> regions_;
  Stage stage_;
  std::function<void()> done_;
  std::deque<Feed> feeds_;
  std::size_t lanes_finished_ = 0;
  Seconds all_issued_ = 0;
};

}  // namespace plait::sim
