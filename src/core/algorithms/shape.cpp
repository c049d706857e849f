#include "core/algorithms/shape.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <tuple>

namespace plait {
namespace {

void weaken(Link& weakest, const Link& link) {
  weakest.kind = std::max(weakest.kind, link.kind);
  weakest.bandwidth = std::min(weakest.bandwidth, link.bandwidth);
  weakest.latency = std::max(weakest.latency, link.latency);
  weakest.reads = weakest.reads && link.reads;
  weakest.posted = weakest.posted || link.posted;
  weakest.scratch_only = weakest.scratch_only || link.scratch_only;
  weakest.symmetric = weakest.symmetric && link.symmetric;
  weakest.in_flight = std::min(weakest.in_flight, link.in_flight);
}

// Comparing all pairs would take quadratic time. A group larger than a server spans servers, so its
// first rank has a link of the weakest kind, and only that rank's links are examined.
Link weakest_link(const Team& team, const std::vector<Ranks>& groups) {
  Link weakest{.kind = LinkKind::sio,
               .bandwidth = unlimited_rate,
               .in_flight = InFlight::all,
               .symmetric = true};
  for (const Ranks& group : groups) {
    const int sources = group.size() <= team.cluster().product().npus_per_server ? group.size() : 1;
    for (int a = 0; a < sources; ++a) {
      for (int b = a + 1; b < group.size(); ++b)
        weaken(weakest, team.link(group.at(a), group.at(b)));
    }
  }
  return weakest;
}

// Groups are in the order of their keys. A negative key leaves a rank out.
Grouping group_by(const Team& team, const std::vector<Rank>& order,
                  const std::function<int(Rank)>& key) {
  std::map<int, std::vector<Rank>> members;
  for (const Rank rank : order) {
    if (key(rank) >= 0) members[key(rank)].push_back(rank);
  }
  Grouping level{.group_of = std::vector<int>(team.size(), -1),
                 .position_of = std::vector<int>(team.size(), 0),
                 .smallest = team.size()};
  for (auto& [_, ranks] : members) {
    const int size = static_cast<int>(ranks.size());
    for (int position = 0; position < size; ++position) {
      level.group_of[ranks[position]] = level.count();
      level.position_of[ranks[position]] = position;
    }
    level.smallest = std::min(level.smallest, size);
    level.largest = std::max(level.largest, size);
    level.groups.emplace_back(std::move(ranks));
  }
  level.link = weakest_link(team, level.groups);
  return level;
}

// The blocks of the network, if the team has equally many whole servers in each of several, and no
// super-pod joins two of its servers.
std::optional<Grouping> equal_blocks(const Team& team, const std::vector<Rank>& order,
                                     const Grouping& pods) {
  if (team.cluster().blocks() == 1) return std::nullopt;
  const auto place = [&](Rank rank) { return team.cluster().place(team.members()[rank]); };
  for (const Rank rank : order) {
    const Place first = place(pods.group(rank).ranks.at(0));
    if (place(rank).server != first.server || place(rank).block != first.block) return std::nullopt;
  }
  Grouping blocks = group_by(team, order, [&](Rank rank) { return place(rank).block; });
  if (blocks.count() == 1 || blocks.count() == pods.count() || !blocks.is_even())
    return std::nullopt;
  return blocks;
}

}  // namespace

Team::Shape::Shape(const Team& team) {
  const auto place = [&](Rank rank) { return team.cluster().place(team.members()[rank]); };
  std::vector<Rank> order(team.size());
  for (Rank rank = 0; rank < team.size(); ++rank) order[rank] = rank;
  all = group_by(team, order, [](Rank) { return 0; });

  std::ranges::stable_sort(
      order, {}, [&](Rank rank) { return std::tuple(place(rank).pod, place(rank).island); });
  std::map<int, int> island_number;
  for (const Rank rank : order) island_number.emplace(place(rank).island, island_number.size());
  islands = group_by(team, order, [&](Rank rank) { return island_number[place(rank).island]; });
  pods = group_by(team, order, [&](Rank rank) { return place(rank).pod; });

  const int width = islands.smallest;
  const auto on_rail = [&](Rank rank, int prefix) {
    return islands.position_of[rank] < width ? prefix * width + islands.position_of[rank] : -1;
  };
  rails = group_by(team, order, [&](Rank rank) { return on_rail(rank, 0); });
  rails.position_of = islands.group_of;

  const std::optional<Grouping> blocks = equal_blocks(team, order, pods);
  domains_are_blocks = blocks && islands.is_even();
  const Grouping& domains = blocks ? *blocks : pods;
  if (domains.count() > 1 && domains.is_even() && islands.is_even()) {
    rails_in_domains =
        group_by(team, order, [&](Rank rank) { return on_rail(rank, domains.group_of[rank]); });
    rails_across_domains = group_by(
        team, order, [&](Rank rank) { return on_rail(rank, domains.position_of[rank] / width); });
  }
}

}  // namespace plait
