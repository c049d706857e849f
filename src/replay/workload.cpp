#include "replay/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text/file.hpp"
#include "plait/error.hpp"

namespace plait::replay {

NodeId Workload::add(Node node) {
  const auto id = static_cast<NodeId>(nodes_.size());
  const auto refuse = [&](const std::string& reason) {
    text::fail_at(file_, node.operation->line, fmt::format("node {} {}", id, reason));
  };
  if (node.ranks.empty()) refuse("has no ranks");
  for (const Rank rank : node.ranks) {
    if (rank < 0 || rank >= ranks_) {
      refuse(fmt::format("is on rank {}, but the workload has {} ranks", rank, ranks_));
    }
  }
  std::ranges::sort(node.after);
  node.after.erase(std::unique(node.after.begin(), node.after.end()), node.after.end());
  if (!node.after.empty() && node.after.back() >= id) {
    refuse(fmt::format("waits for node {}, which does not come before it", node.after.back()));
  }
  nodes_.push_back(std::move(node));
  return id;
}

void Workload::require_fits(int topology_ranks) const {
  if (ranks_ <= topology_ranks) return;
  throw InputError(
      fmt::format("the step needs {} ranks, and the topology has {}", ranks_, topology_ranks));
}

Workload placed_on(std::span<const Rank> ranks, const Workload& workload, int cluster_ranks) {
  Workload placed(cluster_ranks, workload.file());
  std::map<const Groups*, std::shared_ptr<const Groups>> moved;
  const auto with_moved_groups = [&](Operation operation) {
    std::shared_ptr<const Groups>& at_once = moved[operation.folded->at_once.get()];
    if (!at_once) {
      Groups groups = *operation.folded->at_once;
      for (std::vector<Rank>& group : groups.members) {
        for (Rank& rank : group) rank = ranks[rank];
      }
      at_once = std::make_shared<const Groups>(std::move(groups));
    }
    operation.folded->at_once = at_once;
    return std::make_shared<const Operation>(std::move(operation));
  };
  for (Node node : workload.nodes()) {
    if (node.operation->folded) node.operation = with_moved_groups(*node.operation);
    for (Rank& rank : node.ranks) rank = ranks[rank];
    placed.add(std::move(node));
  }
  return placed;
}

}  // namespace plait::replay
