// One job on a Machine: it gives the ranks their memory and lanes, and feeds the lanes their tasks.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backend_sim/cast.hpp"
#include "backend_sim/cost_model.hpp"
#include "backend_sim/job.hpp"
#include "core/verify/lowering.hpp"

namespace plait::sim {

/// Called as each task is handed to the machine, with the cluster's rank. It returns the task's
/// tag.
using Tagger = std::function<Tag(Rank, const Task&)>;

class SimFabric {
 public:
  /// Calls the job at the machine's present time. `done` is called when all ranks have finished.
  SimFabric(Machine& machine, Job job, Cast cast, int communicator, Tagger tagger,
            std::function<void()> done);
  SimFabric(const SimFabric&) = delete;
  SimFabric& operator=(const SimFabric&) = delete;
  ~SimFabric();

  const Job& job() const { return job_; }
  std::uint64_t tasks_simulated() const;
  /// Of the cluster, in order.
  std::vector<Rank> unfinished_ranks() const;

  /// These name what belongs to this job, and give nothing for what does not.
  std::optional<std::string> name_present_task(QueueId queue) const;
  std::optional<std::string> name_task(QueueId queue, std::uint64_t number) const;
  std::optional<std::string> name_range(Address address, Bytes length) const;

 private:
  class Feed : public TaskSource {
   public:
    Feed(SimFabric& fabric, const Role& role, Lane lane, Seconds called);
    bool next(Submission& submission) override;

   private:
    friend class SimFabric;

    bool next_call();

    SimFabric& fabric_;
    const Role& role_;
    Lane lane_;
    bool finished_ = false;
    QueueId queue_;
    int calls_ = 0;
    Cursor cursor_;
    Issuer issuer_;
    Issuer::Call call_;
    /// Of the latest task, over all calls.
    std::uint64_t number_ = 0;
    std::uint64_t tasks_fed_ = 0;
  };

  std::vector<verify::Placement> place_ranks();
  void place_buffers(Rank rank, verify::Placement& placement);
  RegionId keep(RegionId region);
  void lane_finished(Seconds issued);
  const Feed* feed_of(QueueId queue) const;

  Machine& machine_;
  Job job_;
  Cast cast_;
  const EngineCosts& costs_;
  std::vector<RegionId> regions_;
  verify::Lowering lower_;
  Tagger tagger_;
  std::function<void()> done_;
  std::deque<Feed> feeds_;
  std::size_t lanes_finished_ = 0;
  Seconds all_issued_ = 0;
};

}  // namespace plait::sim
