// The workload graph: compute and collectives, and what must wait for what. Every source of a
// workload builds this graph, and the replay times nothing else.
#pragma once

#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "replay/step.hpp"

namespace plait::replay {

/// What a node does. Many nodes may share one operation, as the repetitions of a layer do.
struct Operation {
  /// Null for compute. A replay plans and times one object once for each set of ranks.
  std::shared_ptr<const Collective> collective{};
  Seconds compute = 0;
  /// These are as in Action.
  bool idle = false;
  std::string algorithm{};
  std::optional<Engine> engine{};
  Seconds head_start = 0;
  /// Its `at_once` is never null. The node has the ranks of all the action's groups.
  std::optional<Folded> folded{};

  /// The kind of group that calls it, such as "tensor". Results sum up the traffic by this name.
  std::string group{};
  Parallelism parallelism = Parallelism::other;
  /// How many such groups call it side by side, each in a node of its own.
  int groups = 1;
  /// The track and the label under which a trace shows it. Only edges order nodes.
  std::string stream{};
  std::string label{};
  /// Of the workload's file, for errors.
  int line = 0;
};

/// A node's position in its workload.
using NodeId = std::uint32_t;

/// One collective call of some ranks, or the compute of ranks that start it together.
struct Node {
  std::shared_ptr<const Operation> operation;
  /// For a collective, in the order of its group.
  std::vector<Rank> ranks;
  /// The edges. If the node shares ranks with one of these, it waits for those ranks to finish it,
  /// and otherwise for all its ranks. The difference matters only where an NPU is late.
  std::vector<NodeId> after{};
};

class Workload {
 public:
  /// It uses the first `ranks` of a cluster. Errors name `file`.
  explicit Workload(int ranks, std::string file = {}) : ranks_(ranks), file_(std::move(file)) {}

  /// Edges must lead to nodes that were added before, so a workload cannot deadlock. Throws
  /// InputError for one that does not, and for a node without ranks or with an unknown one.
  NodeId add(Node node);

  /// Throws InputError if a topology of so many ranks is too small for it.
  void require_fits(int topology_ranks) const;

  int ranks() const { return ranks_; }
  const std::string& file() const { return file_; }
  const std::vector<Node>& nodes() const { return nodes_; }

 private:
  int ranks_;
  std::string file_;
  std::vector<Node> nodes_;
};

/// The same work in a cluster of `cluster_ranks`, where its rank r is `ranks[r]`.
Workload placed_on(std::span<const Rank> ranks, const Workload& workload, int cluster_ranks);

/// The edges of a workload the other way round.
class Followers {
 public:
  /// Of any nodes that list what they wait for in `after`.
  template <class Nodes>
  explicit Followers(const Nodes& nodes) : firsts_(nodes.size() + 1) {
    for (const auto& node : nodes) {
      for (const NodeId before : node.after) ++firsts_[before];
    }
    // These are the ends for now. Filling each list from its end moves them to the beginnings.
    std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
    followers_.resize(firsts_.back());
    for (auto id = static_cast<NodeId>(nodes.size()); id-- > 0;) {
      for (const NodeId before : nodes[id].after) followers_[--firsts_[before]] = id;
    }
  }

  /// The nodes that wait for this one, in ascending order.
  std::span<const NodeId> of(NodeId node) const {
    return std::span(followers_).subspan(firsts_[node], firsts_[node + 1] - firsts_[node]);
  }

 private:
  std::vector<NodeId> followers_;
  /// Where each node's followers begin, and last where they all end.
  std::vector<std::size_t> firsts_;
};

}  // namespace plait::replay
