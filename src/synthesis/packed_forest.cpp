#include "synthesis/packed_forest.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

namespace plait::synthesis {
namespace {

constexpr int tuning_squarings = 6;
constexpr double tuning_step = 0.005;
constexpr std::size_t most_tuning_steps = 300;
// Over all steps. A forest with many edges has so many trees that their weights matter little.
constexpr std::size_t most_edges_to_visit = 1'000'000;

std::vector<double> loads_of(const LinkGraph& graph, const std::vector<Tree>& trees) {
  std::vector<double> loads(graph.capacities().size());
  for (const Tree& tree : trees) {
    for (const int edge : tree.edges) {
      for (const auto& [resource, share] : graph.uses(edge)) loads[resource] += share * tree.weight;
    }
  }
  return loads;
}

/// Shifts a little weight from the block's dear trees to its cheap ones.
void shift_weights(const LinkGraph& graph, const std::vector<double>& prices,
                   std::span<Tree> trees) {
  std::vector<double> costs;
  double mean = 0;
  for (const Tree& tree : trees) {
    double& cost = costs.emplace_back();
    for (const int edge : tree.edges) {
      for (const auto& [resource, share] : graph.uses(edge)) cost += share * prices[resource];
    }
    mean += tree.weight * cost;
  }
  double sum = 0;
  for (std::size_t tree = 0; tree < trees.size(); ++tree) {
    trees[tree].weight *= 1 + tuning_step * std::clamp(mean - costs[tree], -1.0, 1.0);
    sum += trees[tree].weight;
  }
  for (Tree& tree : trees) tree.weight /= sum;
}

void tune_weights(const LinkGraph& graph, Forest& best, std::size_t steps) {
  std::vector<Tree> trees = best.trees;
  for (std::size_t step = 0; step < steps; ++step) {
    std::vector<double> prices = loads_of(graph, trees);
    const double longest = busiest(graph, prices);
    if (longest < best.seconds_per_byte) best = {trees, longest};
    for (std::size_t resource = 0; resource < prices.size(); ++resource) {
      const double time = prices[resource] / graph.capacities()[resource];
      prices[resource] = steep_power(time / longest, tuning_squarings);
    }
    for (auto first = trees.begin(); first != trees.end();) {
      const auto end = std::ranges::upper_bound(first, trees.end(), first->block, {}, &Tree::block);
      if (end - first > 1) shift_weights(graph, prices, {first, end});
      first = end;
    }
  }
}

}  // namespace

Forest forest_of(const LinkGraph& graph, const std::vector<Tree>& pieces) {
  Forest packed{.seconds_per_byte = busiest(graph, loads_of(graph, pieces))};
  std::map<Edges, std::size_t> routes_of_block;
  std::size_t edges = 0;
  for (const Tree& piece : pieces) {
    if (!packed.trees.empty() && packed.trees.back().block != piece.block) routes_of_block.clear();
    Edges sorted = piece.edges;
    std::ranges::sort(sorted);
    const auto [known, is_new] =
        routes_of_block.try_emplace(std::move(sorted), packed.trees.size());
    if (is_new) {
      packed.trees.push_back(piece);
      edges += piece.edges.size();
    } else {
      packed.trees[known->second].weight += piece.weight;
    }
  }
  if (pieces.front().weight < 1) {
    tune_weights(graph, packed, std::min(most_tuning_steps, most_edges_to_visit / edges));
  }
  return packed;
}

bool shares_wires(const LinkGraph& graph, const Forest& packed) {
  std::vector<int> users(graph.capacities().size(), -1);
  for (const Tree& tree : packed.trees) {
    for (const int edge : tree.edges) {
      for (const Use& use : graph.uses(edge)) {
        const int before = std::exchange(users[use.resource], edge);
        if (before >= 0 && before != edge) return true;
      }
    }
  }
  return false;
}

double busiest(const LinkGraph& graph, const std::vector<double>& loads) {
  double longest = 0;
  for (std::size_t resource = 0; resource < loads.size(); ++resource) {
    longest = std::max(longest, loads[resource] / graph.capacities()[resource]);
  }
  return longest;
}

}  // namespace plait::synthesis
