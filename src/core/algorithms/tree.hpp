// The binomial tree, in which every subtree is a run of neighbouring positions.
#pragma once

#include <functional>

#include "core/algorithms/pattern.hpp"

namespace plait {

/// What travels on the edge above the subtree of `count` positions from `first`.
using Cargo = std::function<Slice(int first, int count)>;

void flow_down_tree(const Phase& phase, int root, const Cargo& cargo);
void flow_up_tree(const Phase& phase, int root, bool reduces, const Cargo& cargo);

/// The whole data on every edge.
void tree_broadcast(const Phase& phase, Slice data, int root);
void tree_reduce(const Phase& phase, Slice data, int root);

}  // namespace plait
