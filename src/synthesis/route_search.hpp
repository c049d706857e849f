// Finds a cheap route for one piece of data, at the prices that the other pieces have caused.
#pragma once

#include <vector>

#include "synthesis/link_graph.hpp"

namespace plait::synthesis {

/// The edges of a tree or a path. They point away from its root, and each follows the one that
/// leads to its start.
using Edges = std::vector<int>;

/// What a search asks of the packing.
class Prices {
 public:
  Prices() = default;
  Prices(const Prices&) = delete;
  Prices& operator=(const Prices&) = delete;
  virtual ~Prices() = default;

  /// Of sending the piece over the edge. It is about 1 where the edge is as busy as the busiest.
  virtual double price(int edge) const = 0;
  /// Puts the piece on the edge, which may raise the prices of others.
  virtual void take(int edge) = 0;
};

/// A spanning tree, grown as in Prim's algorithm. Each edge also costs `depth_price` for each edge
/// above it, which keeps the tree shallow. The graph must be connected.
Edges cheap_tree(const LinkGraph& graph, Rank root, Prices& prices, double depth_price);

/// The cheapest path, by Dijkstra's algorithm, among the ranks of the two ends' islands. Each edge
/// also costs `depth_price`. It is empty if there is none.
Edges cheap_path(const LinkGraph& graph, Rank from, Rank to, Prices& prices, double depth_price);

}  // namespace plait::synthesis
