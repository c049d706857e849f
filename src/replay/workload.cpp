#include "replay/workload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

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

Followers::Followers(const std::vector<Node>& nodes) : firsts_(nodes.size() + 1) {
  for (const Node& node : nodes) {
    for (const NodeId before : node.after) ++firsts_[before];
  }
  // These are the ends for now. Filling each list from its end moves them to the beginnings.
  std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
  followers_.resize(firsts_.back());
  for (auto id = static_cast<NodeId>(nodes.size()); id-- > 0;) {
    for (const NodeId before : nodes[id].after) followers_[--firsts_[before]] = id;
  }
}

}  // namespace plait::replay
