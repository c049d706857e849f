// The binomial tree, in which every subtree is a run of neighbouring positions.
#pragma once

#include <functional>

#include "core/algorithms/pattern.hpp"

namespace plait {

/// Gives the slice that travels between a subtree and its parent. The subtree is the `count`
/// positions from `first` on.
using EdgeData = std::function<Slice(int first, int count)>;

void flow_down_tree(const Phase& phase, int root, const EdgeData& edge_data);
void flow_up_tree(const Phase& phase, int root, bool reduces, const EdgeData& edge_data);

/// Broadcast and Reduce, in which every edge carries the whole data.
void tree_broadcast(const Phase& phase, Slice data, int root);
void tree_reduce(const Phase& phase, Slice data, int root);

}  // namespace plait
