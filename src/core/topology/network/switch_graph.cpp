#include "core/topology/network/switch_graph.hpp"

#include <boost/graph/breadth_first_search.hpp>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <utility>

namespace plait {
namespace {

// Edges lead upwards only, because a switch never sends a packet up again once it has come down.
using UplinkGraph =
    boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, boost::no_property,
                                       boost::no_property, unsigned, unsigned>;

UplinkGraph graph_of(std::span<const Tier> tiers) {
  std::vector<std::pair<unsigned, unsigned>> uplinks;
  int first = 0;
  for (const Tier& tier : tiers) {
    const int first_above = first + tier.subtrees * tier.switches_per_subtree;
    const int per_subtree = tier.uplinks_per_subtree();
    for (int uplink = 0; uplink < tier.subtrees * per_subtree; ++uplink) {
      uplinks.emplace_back(
          first + uplink / tier.uplinks_per_switch,
          first_above + tier.parent[uplink / per_subtree] * per_subtree + uplink % per_subtree);
    }
    first = first_above;
  }
  // Edges that are given in sorted order keep that order as their indices.
  return {boost::edges_are_sorted, uplinks.begin(), uplinks.end(), static_cast<unsigned>(first)};
}

// The switches above one switch, and the way up to each. A fat tree has only one such way.
class Ancestors {
 public:
  Ancestors(const UplinkGraph& graph, int start)
      : graph_(graph), heights_(num_vertices(graph)), reached_by_(num_vertices(graph)) {
    const auto recorders =
        std::pair(boost::record_distances(heights_.data(), boost::on_tree_edge()),
                  boost::record_edge_predecessors(reached_by_.data(), boost::on_tree_edge()));
    boost::breadth_first_search(graph, start, boost::visitor(boost::make_bfs_visitor(recorders)));
  }

  // How many uplinks lead up to a switch, or 0 if it is no ancestor.
  int height_of(unsigned ancestor) const { return heights_[ancestor]; }

  // Writes the uplink that the way to `ancestor` takes in each tier into one side of `path`.
  void trace(unsigned ancestor, std::span<EqualCostPaths::Uplinks> path,
             int EqualCostPaths::Uplinks::* side) const {
    for (unsigned at = ancestor; heights_[at] > 0;) {
      const UplinkGraph::edge_descriptor uplink = reached_by_[at];
      at = source(uplink, graph_);
      path[heights_[at]].*side = static_cast<int>(get(boost::edge_index, graph_, uplink));
    }
  }

 private:
  const UplinkGraph& graph_;
  std::vector<int> heights_;
  std::vector<UplinkGraph::edge_descriptor> reached_by_;
};

}  // namespace

struct SwitchGraph::Adjacency {
  UplinkGraph graph;
};

SwitchGraph::SwitchGraph(std::span<const Tier> tiers)
    : adjacency_(std::make_shared<const Adjacency>(Adjacency{graph_of(tiers)})) {}

EqualCostPaths SwitchGraph::shortest_paths(int from, int to) const {
  const UplinkGraph& graph = adjacency_->graph;
  const Ancestors of_source(graph, from);
  const Ancestors of_target(graph, to);
  EqualCostPaths paths;
  // Lower tiers have lower numbers, so the first common ancestors are the nearest.
  for (unsigned turn = 0; turn < num_vertices(graph); ++turn) {
    const int height = of_source.height_of(turn);
    if (height == 0 || of_target.height_of(turn) == 0) continue;
    if (paths.count > 0 && height > paths.height) break;
    ++paths.count;
    paths.height = height;
    paths.uplinks.resize(paths.uplinks.size() + height);
    const auto path = std::span(paths.uplinks).last(height);
    of_source.trace(turn, path, &EqualCostPaths::Uplinks::up);
    of_target.trace(turn, path, &EqualCostPaths::Uplinks::down);
  }
  return paths;
}

}  // namespace plait
