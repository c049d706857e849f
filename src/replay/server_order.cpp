// A *position* is a server's place in an order. The workload's groups tie positions together, and
// the cluster's switches tie servers together. Both are clustered, and the clusters are matched.
#include "replay/server_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/topology/summary.hpp"
#include "plait/error.hpp"

namespace plait::replay {
namespace {

// So many kinds of group, from the one with the most traffic, get an order that favours them.
constexpr std::size_t most_kinds_favoured = 3;

using Positions = std::vector<int>;

// Groups with equally many ranks, positions and distance between those, such as all the
// data-parallel groups.
struct GroupKind {
  std::set<Positions> groups;
  double bytes = 0;
};

// Those that span servers, by falling traffic.
std::vector<GroupKind> kinds_of_group(const Workload& workload, int ranks_per_server) {
  std::map<std::tuple<int, std::size_t, int>, GroupKind> by_shape;
  std::map<const Collective*, double> bytes_of_calls;
  Positions positions;
  const auto add = [&](const Collective& collective, const std::vector<Rank>& group, double calls) {
    positions.clear();
    for (const Rank rank : group) positions.push_back(rank / ranks_per_server);
    std::ranges::sort(positions);
    positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
    if (positions.size() == 1) return;

    const auto ranks = static_cast<int>(group.size());
    const auto [bytes, is_new] = bytes_of_calls.try_emplace(&collective);
    if (is_new) bytes->second = static_cast<double>(Calls(collective, ranks).bytes());
    GroupKind& kind = by_shape[{ranks, positions.size(), positions[1] - positions[0]}];
    kind.groups.insert(positions);
    kind.bytes += calls * bytes->second * ranks;
  };
  std::map<const Operation*, double> folded_ranks;
  for (const Node& node : workload.nodes()) {
    if (node.operation->folded) {
      folded_ranks[node.operation.get()] += static_cast<double>(node.ranks.size());
    } else if (node.operation->collective) {
      add(*node.operation->collective, node.ranks, 1);
    }
  }
  for (const auto& [operation, ranks] : folded_ranks) {
    const auto& groups = operation->folded->at_once->members;
    const double nodes_of_each = ranks / static_cast<double>(groups.size() * groups.front().size());
    for (const std::vector<Rank>& group : groups)
      add(*operation->collective, group, operation->folded->calls * nodes_of_each);
  }
  std::vector<GroupKind> kinds;
  kinds.reserve(by_shape.size());
  for (auto& [shape, kind] : by_shape) kinds.push_back(std::move(kind));
  std::ranges::stable_sort(kinds, std::greater(), &GroupKind::bytes);
  return kinds;
}

// Lists of positions, which grow by being appended to each other.
class Chains {
 public:
  explicit Chains(int positions) : chains_(positions), chain_of_(positions) {
    std::iota(chain_of_.begin(), chain_of_.end(), 0);
    for (int position = 0; position < positions; ++position) chains_[position] = {position};
  }

  void join(const GroupKind& kind) {
    for (const Positions& group : kind.groups) {
      for (const int position : group) append(chain_of_[group.front()], chain_of_[position]);
    }
  }
  const std::vector<int>& chain_of() const { return chain_of_; }
  Positions in_order() const {
    Positions all;
    for (const Positions& chain : chains_) all.insert(all.end(), chain.begin(), chain.end());
    return all;
  }

 private:
  void append(int first, int second) {
    if (first == second) return;
    if (chains_[first].size() < chains_[second].size()) std::swap(first, second);
    for (const int position : chains_[second]) chain_of_[position] = first;
    chains_[first].insert(chains_[first].end(), chains_[second].begin(), chains_[second].end());
    chains_[second].clear();
  }

  std::vector<Positions> chains_;
  std::vector<int> chain_of_;
};

// The sets of positions that the favoured groups tie together. Those that the other groups tie
// together follow each other.
std::vector<Positions> sets_favouring(const GroupKind& favoured, std::span<const GroupKind> kinds,
                                      int positions) {
  Chains chains(positions);
  chains.join(favoured);
  const std::vector<int> set_of = chains.chain_of();
  for (const GroupKind& kind : kinds) chains.join(kind);
  std::vector<Positions> sets;
  for (const int position : chains.in_order()) {
    if (sets.empty() || set_of[sets.back().front()] != set_of[position]) sets.emplace_back();
    sets.back().push_back(position);
  }
  return sets;
}

// Hands out the servers of a cluster.
class FreeServers {
 public:
  // The fields of Place that name the units within which a set should stay.
  FreeServers(const Cluster& cluster, std::span<int Place::* const> levels)
      : is_taken_(cluster.servers()) {
    const std::vector<std::vector<Rank>>& ranks = ranks_by_server(cluster);
    for (const auto level : levels) {
      std::map<int, std::vector<int>> units;
      for (int server = 0; server < cluster.servers(); ++server) {
        units[cluster.place(ranks[server].front()).*level].push_back(server);
      }
      for (auto& [number, servers] : units) units_.push_back(std::move(servers));
    }
    units_.emplace_back(cluster.servers());
    std::iota(units_.back().begin(), units_.back().end(), 0);
    std::ranges::stable_sort(units_, {}, &std::vector<int>::size);
    // A single server is no unit worth keeping to, and would scatter the positions that are alone.
    std::erase_if(units_,
                  [&](const auto& unit) { return unit.size() == 1 && cluster.servers() > 1; });
  }

  // From the smallest unit that has so many free.
  std::vector<int> take(std::size_t count) {
    for (std::size_t& next = first_with_room_[count];; ++next) {
      std::vector<int>& unit = units_.at(next);
      std::erase_if(unit, [this](int server) { return is_taken_[server]; });
      if (unit.size() < count) continue;
      std::vector<int> servers(unit.begin(), unit.begin() + static_cast<std::ptrdiff_t>(count));
      for (const int server : servers) is_taken_[server] = true;
      return servers;
    }
  }

 private:
  std::vector<std::vector<int>> units_;
  std::vector<bool> is_taken_;
  // By count. The units before it have too few left.
  std::map<std::size_t, std::size_t> first_with_room_;
};

ServerOrder order_of(std::span<const Positions> sets, int positions, FreeServers free,
                     int servers) {
  ServerOrder order(positions);
  for (const Positions& set : sets) {
    const std::vector<int> taken = free.take(set.size());
    for (std::size_t index = 0; index < set.size(); ++index) order[set[index]] = taken[index];
  }
  const std::vector<int> spare = free.take(servers - positions);
  order.insert(order.end(), spare.begin(), spare.end());
  return order;
}

// HCCL does not allow the servers of two super-pods to alternate in a job.
bool keeps_pods_together(const ServerOrder& order, int positions, const Cluster& cluster) {
  const std::vector<std::vector<Rank>>& ranks = ranks_by_server(cluster);
  std::set<int> pods;
  int latest = -1;
  return std::ranges::all_of(std::span(order).first(positions), [&](int server) {
    const int pod = cluster.place(ranks[server].front()).pod;
    return std::exchange(latest, pod) == pod || pods.insert(pod).second;
  });
}

}  // namespace

std::vector<ServerOrder> server_orders_for(const Workload& workload, const Cluster& cluster) {
  const std::vector<std::vector<Rank>>& ranks = ranks_by_server(cluster);
  const auto [smallest, largest] = std::ranges::minmax_element(ranks, {}, &std::vector<Rank>::size);
  if (smallest->size() != largest->size()) {
    throw InputError(fmt::format(
        "only servers with equally many ranks can change places, but server {} has {} and server "
        "{} has {}",
        smallest - ranks.begin(), smallest->size(), largest - ranks.begin(), largest->size()));
  }
  workload.require_fits(cluster.ranks());
  const auto per_server = static_cast<int>(smallest->size());
  const auto positions = static_cast<int>(divide_up(workload.ranks(), per_server));
  std::vector<ServerOrder> orders{ServerOrder(cluster.servers())};
  std::iota(orders.front().begin(), orders.front().end(), 0);

  // Sets either keep within units, which may leave gaps for later ones, or follow without gaps.
  static constexpr std::array levels{&Place::pod_switch, &Place::pod, &Place::leaf, &Place::block};
  const std::array packings{FreeServers(cluster, levels), FreeServers(cluster, {})};
  const std::vector<GroupKind> kinds = kinds_of_group(workload, per_server);
  for (const GroupKind& kind :
       std::span(kinds).first(std::min(kinds.size(), most_kinds_favoured))) {
    const std::vector<Positions> sets = sets_favouring(kind, kinds, positions);
    for (const FreeServers& free : packings) {
      ServerOrder order = order_of(sets, positions, free, cluster.servers());
      if (std::ranges::count(orders, order) == 0 &&
          keeps_pods_together(order, positions, cluster)) {
        orders.push_back(std::move(order));
      }
    }
  }
  return orders;
}

std::vector<Rank> ranks_in(const ServerOrder& order, const Cluster& cluster) {
  const std::vector<std::vector<Rank>>& by_server = ranks_by_server(cluster);
  std::vector<Rank> ranks;
  for (const int server : order) {
    ranks.insert(ranks.end(), by_server[server].begin(), by_server[server].end());
  }
  return ranks;
}

Workload placed_in(const ServerOrder& order, const Workload& workload, const Cluster& cluster) {
  return placed_on(ranks_in(order, cluster), workload, cluster.ranks());
}

}  // namespace plait::replay
