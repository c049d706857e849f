#include "synthesis/route_search.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <queue>

namespace plait::synthesis {
namespace {

constexpr double unreached = std::numeric_limits<double>::infinity();

/// The best way found so far into a rank.
struct Offer {
  double cost = unreached;
  int edge = -1;
};

}  // namespace

// A tree may use one NIC or uplink many times, and each use raises its price. So a rank's offer is
// checked again when its turn comes, which a library's spanning tree cannot do.
Edges cheap_tree(const LinkGraph& graph, Rank root, Prices& prices, double depth_price) {
  std::vector<int> depths(graph.ranks(), -1);
  std::vector<Offer> offers(graph.ranks());
  using Entry = std::pair<double, Rank>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto improves = [&](Rank from, Rank to, int edge) {
    Offer& offer = offers[to];
    double cost = depth_price * depths[from];
    if (cost >= offer.cost) return false;
    cost += prices.price(edge);
    if (cost >= offer.cost) return false;
    offer = {cost, edge};
    return true;
  };
  const auto reach = [&](Rank rank, int depth) {
    depths[rank] = depth;
    for (const auto [next, edge] : graph.neighbours(rank)) {
      if (depths[next] < 0 && improves(rank, next, edge)) queue.emplace(offers[next].cost, next);
    }
  };

  Edges tree;
  tree.reserve(graph.ranks() - 1);
  reach(root, 0);
  while (std::ssize(tree) < graph.ranks() - 1) {
    const auto [cost, rank] = queue.top();
    queue.pop();
    Offer& offer = offers[rank];
    if (depths[rank] >= 0 || cost != offer.cost) continue;
    const int depth = depths[graph.edge(offer.edge).from];
    if (depth_price * depth + prices.price(offer.edge) > cost) {
      offer = {};
      for (const auto [other, back] : graph.neighbours(rank)) {
        if (depths[other] >= 0) improves(other, rank, graph.edge(back).reverse);
      }
      queue.emplace(offer.cost, rank);
      continue;
    }
    prices.take(offer.edge);
    tree.push_back(offer.edge);
    reach(rank, depth + 1);
  }
  return tree;
}

Edges cheap_path(const LinkGraph& graph, Rank from, Rank to, Prices& prices, double depth_price) {
  std::vector<Rank> ranks(graph.island_of(from).begin(), graph.island_of(from).end());
  if (std::ranges::count(ranks, to) == 0) {
    ranks.insert(ranks.end(), graph.island_of(to).begin(), graph.island_of(to).end());
  }
  const auto index_of = [&](Rank rank) { return std::ranges::find(ranks, rank) - ranks.begin(); };
  std::vector<Offer> offers(ranks.size());
  std::vector<bool> settled(ranks.size());
  offers[index_of(from)].cost = 0;
  for (std::size_t nearest = index_of(from); ranks[nearest] != to;) {
    settled[nearest] = true;
    std::size_t next = ranks.size();
    for (std::size_t other = 0; other < ranks.size(); ++other) {
      if (settled[other]) continue;
      if (const int edge = graph.edge_between(ranks[nearest], ranks[other]); edge >= 0) {
        const double cost = offers[nearest].cost + prices.price(edge) + depth_price;
        if (offers[other].edge < 0 || cost < offers[other].cost) offers[other] = {cost, edge};
      }
      if (offers[other].edge >= 0 &&
          (next == ranks.size() || offers[other].cost < offers[next].cost))
        next = other;
    }
    if (next == ranks.size()) return {};
    nearest = next;
  }
  Edges path;
  for (Rank at = to; at != from; at = graph.edge(path.back()).from) {
    path.push_back(offers[index_of(at)].edge);
    prices.take(path.back());
  }
  std::ranges::reverse(path);
  return path;
}

}  // namespace plait::synthesis
