#include "synthesis/link_graph.hpp"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/topology/network/surviving_routes.hpp"

namespace plait::synthesis {

namespace {

// An island meets so many on either side, and beyond them every 16th. So two hops reach any other.
constexpr int nearby_islands = 8;

}  // namespace

class LinkGraph::Builder {
 public:
  Builder(LinkGraph& graph, const Team& team)
      : graph_(graph), team_(team), cluster_(team.cluster()), routes_(cluster_) {
    // In this order, the islands that share a pod, a block or a leaf are next to each other.
    std::map<std::tuple<int, int, int>, std::vector<Rank>> islands;
    for (Rank rank = 0; rank < team.size(); ++rank) {
      const Place& place = cluster_.place(team.members()[rank]);
      islands[{place.pod, place.server, place.island}].push_back(rank);
    }
    for (auto& [where, ranks] : islands) {
      std::ranges::sort(ranks, {}, [&](Rank rank) { return place_of(rank).device; });
      for (int position = 0; const Rank rank : ranks) {
        graph.island_number_[rank] = static_cast<int>(graph.islands_.size());
        graph.positions_[rank] = position++;
      }
      graph.islands_.push_back(std::move(ranks));
    }
  }

  void connect(Pairs pairs) {
    const auto& islands = graph_.islands_;
    const int count = static_cast<int>(islands.size());
    for (const std::vector<Rank>& island : islands) connect_all(island, island);
    for (int distance = 1; distance < count; ++distance) {
      if (pairs == Pairs::sparse && distance > nearby_islands &&
          distance % (2 * nearby_islands) != 0)
        continue;
      for (int first = 0; first < count; ++first) {
        const std::vector<Rank>& one = islands[first];
        const std::vector<Rank>& other = islands[(first + distance) % count];
        if (pairs == Pairs::all || one.size() != other.size() || has_fault(one) ||
            has_fault(other)) {
          connect_all(one, other);
        } else {
          for (std::size_t at = 0; at < one.size(); ++at) connect_pair(one[at], other[at]);
        }
      }
    }
  }

 private:
  const Place& place_of(Rank rank) const { return cluster_.place(team_.members()[rank]); }

  // Only a fault of a single NIC or port makes an island's ranks differ towards other islands.
  bool has_fault(const std::vector<Rank>& island) const {
    return std::ranges::any_of(cluster_.faults(), [&](const Fault& fault) {
      return (fault.part == Fault::Part::nic || fault.part == Fault::Part::port) &&
             cluster_.place(fault.rank).island == place_of(island.front()).island;
    });
  }

  void connect_all(const std::vector<Rank>& one, const std::vector<Rank>& other) {
    for (const Rank a : one) {
      for (const Rank b : other) connect_pair(a, b);
    }
  }

  bool is_down(Rank from, Rank to) {
    const Fault* outage =
        routes_.outage(team_.members()[from], team_.members()[to], team_.detour());
    return outage != nullptr && outage->down_at == 0;
  }

  void connect_pair(Rank a, Rank b) {
    if (a == b || graph_.edge_between(a, b) >= 0 || is_down(a, b) || is_down(b, a)) return;
    const int first = graph_.edges();
    const bool crosses = graph_.island_number_[a] != graph_.island_number_[b];
    const bool changes_rail = crosses && graph_.position_of(a) != graph_.position_of(b);
    add_edge({a, b, first + 1, team_.link(a, b), crosses, changes_rail});
    add_edge({b, a, first, team_.link(b, a), crosses, changes_rail});
  }

  void add_edge(const Edge& edge) {
    graph_.between_[edge.from * graph_.ranks() + edge.to] = graph_.edges();
    graph_.neighbours_[edge.from].push_back({edge.to, graph_.edges()});
    graph_.edges_.push_back(edge);

    const BytesPerSecond of_one_task =
        cluster_.product().device.task_rate(team_.engine(), team_.cores(), edge.link.kind, false);
    graph_.uses_.push_back({add_resource(std::min(edge.link.bandwidth, of_one_task))});
    const int paths =
        routes_.route(team_.members()[edge.from], team_.members()[edge.to], route_, team_.detour());
    std::map<WireId, int> crossings;
    for (const WireId wire : route_) ++crossings[wire];
    for (const auto& [wire, times] : crossings) {
      const auto [known, is_new] = resource_of_.try_emplace(wire);
      if (is_new) known->second = add_resource(routes_.bandwidth(wire));
      graph_.uses_.push_back(
          {known->second, static_cast<float>(times) / static_cast<float>(paths)});
    }
    graph_.first_use_.push_back(graph_.uses_.size());
  }

  int add_resource(BytesPerSecond capacity) {
    graph_.capacities_.push_back(capacity);
    return static_cast<int>(graph_.capacities_.size()) - 1;
  }

  LinkGraph& graph_;
  const Team& team_;
  const Cluster& cluster_;
  SurvivingRoutes routes_;
  std::unordered_map<WireId, int> resource_of_;
  Route route_;
};

LinkGraph::LinkGraph(const Team& team, Pairs pairs)
    : neighbours_(team.size()),
      between_(static_cast<std::size_t>(team.size()) * team.size(), -1),
      island_number_(team.size()),
      positions_(team.size()) {
  Builder(*this, team).connect(pairs);
}

Rank LinkGraph::unreachable_rank() const {
  boost::disjoint_sets_with_storage<> components(ranks());
  for (const Edge& edge : edges_) components.union_set(edge.from, edge.to);
  for (Rank rank = 1; rank < ranks(); ++rank) {
    if (components.find_set(rank) != components.find_set(0)) return rank;
  }
  return -1;
}

}  // namespace plait::synthesis
