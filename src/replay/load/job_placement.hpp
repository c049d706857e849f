// Reads the workloads of one replay, and gives each its own ranks of the cluster.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "replay/load/workload_file.hpp"
#include "replay/workload.hpp"

namespace plait::replay {

/// Each list has an entry for each file.
struct PlacedJobs {
  std::vector<std::shared_ptr<const Workload>> workloads;
  std::vector<Figures> figures;
};

/// `rank_lists` is empty, or has a list such as "0-7,16" for each file. Without them, each job
/// follows the one before, and one that states no size takes an equal share of the ranks that are
/// left. The options must have a cluster. If `exact`, or with several jobs, calls are unfolded as
/// far as that is affordable.
PlacedJobs place_jobs(std::span<WorkloadFile> files, SourceOptions options,
                      std::span<const std::string> rank_lists, bool exact);

}  // namespace plait::replay
