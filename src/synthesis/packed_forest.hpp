// The routes that a packing has found, and how much of the data takes each.
#pragma once

#include <vector>

#include "synthesis/route_search.hpp"

namespace plait::synthesis {

/// A part of a block, and its route. Reductions run against the direction of the edges.
struct Tree {
  int block = 0;
  /// The fraction of the block.
  double weight = 0;
  Edges edges{};
};

/// Trees whose weights add up to 1 for each block, in the order of their blocks.
struct Forest {
  std::vector<Tree> trees;
  /// How long the busiest resource works for each byte of one block.
  double seconds_per_byte = 0;
};

/// Joins the pieces that have the same route, and then fine-tunes the weights of those trees.
Forest forest_of(const LinkGraph& graph, const std::vector<Tree>& pieces);

/// Whether two of its edges use the same wire.
bool shares_wires(const LinkGraph& graph, const Forest& packed);

/// The time of the busiest resource under these loads.
double busiest(const LinkGraph& graph, const std::vector<double>& loads);

/// A price that grows steeply with load: `value` to the power of 2^`squarings`.
constexpr double steep_power(double value, int squarings) {
  for (int time = 0; time < squarings; ++time) value *= value;
  return value;
}

}  // namespace plait::synthesis
