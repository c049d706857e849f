// Binomial tree. The root is responsible for all positions. In each step, every rank that is
// responsible for several passes half of them on to the first rank of that half.
//
// Broadcast and Reduce cost ceil(log2 p) * (alpha + n*beta), for any p.
#include "core/algorithms/tree.hpp"

#include <algorithm>

#include "core/algorithms/steps.hpp"

namespace plait {
namespace {

struct TreeEdge {
  int peer = 0;
  bool to_parent = false;
  int first = 0;
  int count = 0;
};

// The edges of this rank, from the top of the tree down.
std::vector<TreeEdge> edges_of(const Group& group, int root) {
  std::vector<TreeEdge> edges;
  int holder = root;
  for (int low = 0, high = group.size(); high - low > 1;) {
    const int middle = (low + high + 1) / 2;
    const int child = holder < middle ? middle : low;
    const int count = holder < middle ? high - middle : middle - low;
    if (group.me == holder) edges.push_back({child, false, child, count});
    if (group.me == child) edges.push_back({holder, true, child, count});
    if ((group.me < middle) != (holder < middle)) holder = child;
    (group.me < middle ? high : low) = middle;
  }
  return edges;
}

std::vector<Exchange> steps_along(const Phase& phase, const std::vector<TreeEdge>& edges,
                                  bool upward, bool reduces, const EdgeData& edge_data) {
  std::vector<Exchange> steps;
  for (const TreeEdge& edge : edges) {
    const Slice slice = edge_data(edge.first, edge.count);
    Exchange& step = steps.emplace_back(phase.step());
    if (edge.to_parent == upward) {
      step.send(phase.group[edge.peer], slice, slice, reduces);
    } else {
      step.receive(phase.group[edge.peer], slice, reduces);
    }
  }
  return steps;
}

class Tree final : public Stepwise {
 public:
  Tree() : Stepwise(nhr_steps) {}
  void all_reduce(const Phase& phase, Slice data) const override {
    tree_reduce(phase.first_half(), data, 0);
    tree_broadcast(phase.second_half(), data, 0);
  }
  void broadcast(const Phase& phase, Slice data, int root) const override {
    tree_broadcast(phase, data, root);
  }
  void reduce(const Phase& phase, Slice data, int root) const override {
    tree_reduce(phase, data, root);
  }
};

}  // namespace

void flow_down_tree(const Phase& phase, int root, const EdgeData& edge_data) {
  // Each step waits for its acknowledgement. Otherwise the transfer to the next child would share
  // the NIC with this one, and delay the larger subtree.
  for (const Exchange& step :
       steps_along(phase, edges_of(phase.group, root), false, false, edge_data)) {
    phase.scope.exchange(step);
  }
}

void flow_up_tree(const Phase& phase, int root, bool reduces, const EdgeData& edge_data) {
  std::vector<TreeEdge> edges = edges_of(phase.group, root);
  std::ranges::reverse(edges);
  run_steps(phase, steps_along(phase, edges, true, reduces, edge_data), reduces);
}

void tree_broadcast(const Phase& phase, Slice data, int root) {
  if (phase.group.me == root) phase.load(data);
  flow_down_tree(phase, root, [&](int, int) { return data; });
  if (phase.group.me != root || !phase.in) phase.store(data);
}

void tree_reduce(const Phase& phase, Slice data, int root) {
  phase.load(data);
  flow_up_tree(phase, root, reducing, [&](int, int) { return data; });
  if (phase.group.me == root) phase.store(data);
}

const Pattern& patterns::tree() {
  static const Tree pattern;
  return pattern;
}

}  // namespace plait
