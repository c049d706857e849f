#include "replay/late_ranks.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace plait::replay {
namespace {

class NodeSplitter {
 public:
  NodeSplitter(const Workload& workload, const std::set<Rank>& late)
      : late_(late), split_(workload.ranks(), workload.file()) {}

  void add(const Node& node) {
    Parts parts{.first = next_id()};
    if (node.operation->collective) {
      split_.add({node.operation, node.ranks, edges_for(node, node.ranks)});
    } else {
      add_compute(node);
    }
    parts.end = next_id();
    if (parts.end - parts.first > 1) {
      for (NodeId part = parts.first; part < parts.end; ++part) {
        for (const Rank rank : split_.nodes()[part].ranks) parts.by_rank.emplace_back(rank, part);
      }
      std::ranges::sort(parts.by_rank);
    }
    parts_.push_back(std::move(parts));
  }

  Workload finish() && { return std::move(split_); }

 private:
  /// The new nodes into which an old one has been split.
  struct Parts {
    NodeId first = 0;
    NodeId end = 0;
    /// Sorted. It is empty if there is only one part.
    std::vector<std::pair<Rank, NodeId>> by_rank{};
  };

  NodeId next_id() const { return static_cast<NodeId>(split_.nodes().size()); }

  void add_compute(const Node& node) {
    std::map<std::vector<NodeId>, std::vector<Rank>> ranks_by_edges;
    for (const Rank& rank : node.ranks) {
      std::vector<NodeId> after = edges_for(node, {&rank, 1});
      if (late_.contains(rank)) {
        split_.add({node.operation, {rank}, std::move(after)});
      } else {
        ranks_by_edges[std::move(after)].push_back(rank);
      }
    }
    for (auto& [after, ranks] : ranks_by_edges)
      split_.add({node.operation, std::move(ranks), after});
  }

  std::vector<NodeId> edges_for(const Node& node, std::span<const Rank> ranks) const {
    std::vector<NodeId> after;
    for (const NodeId before : node.after) {
      const auto& [first, end, by_rank] = parts_[before];
      const std::size_t known = after.size();
      for (const Rank rank : ranks) {
        const auto own = std::ranges::lower_bound(by_rank, std::pair(rank, NodeId{0}));
        if (own != by_rank.end() && own->first == rank) after.push_back(own->second);
      }
      if (after.size() > known) continue;
      for (NodeId part = first; part < end; ++part) after.push_back(part);
    }
    return after;
  }

  const std::set<Rank>& late_;
  Workload split_;
  /// For each node of the original.
  std::vector<Parts> parts_;
};

}  // namespace

Workload with_late_ranks_apart(const Workload& workload, const std::set<Rank>& late) {
  NodeSplitter splitter(workload, late);
  for (const Node& node : workload.nodes()) splitter.add(node);
  return std::move(splitter).finish();
}

}  // namespace plait::replay
