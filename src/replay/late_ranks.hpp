// One compute node stands for many ranks, on the grounds that they start and end together. An NPU
// that a fault makes late or slow does not, and nor do the ranks that come to wait for it.
#pragma once

#include <algorithm>
#include <ranges>
#include <set>

#include "core/topology/cluster.hpp"
#include "replay/workload.hpp"

namespace plait::replay {

/// The same work, with compute nodes split until the ranks of each really do start together.
Workload with_late_ranks_apart(const Workload& workload, const std::set<Rank>& late);

/// The faults of the node's own NPUs.
inline auto faults_of(const Node& node, const Cluster& cluster) {
  return cluster.faults() | std::views::filter([&node](const Fault& fault) {
           return fault.part == Fault::Part::npu && std::ranges::count(node.ranks, fault.rank) > 0;
         });
}

/// When the last of the node's NPUs starts.
inline Seconds earliest_start(const Node& node, const Cluster& cluster) {
  Seconds start = 0;
  for (const Fault& fault : faults_of(node, cluster)) start = std::max(start, fault.late_by);
  return start;
}

/// How long the slowest of the node's NPUs computes.
inline Seconds compute_time(const Node& node, const Cluster& cluster) {
  double speed = 1;
  for (const Fault& fault : faults_of(node, cluster)) speed = std::min(speed, fault.compute_factor);
  return node.operation->compute / (node.operation->idle ? 1 : speed);
}

}  // namespace plait::replay
