#include "core/topology/summary.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/text/units.hpp"
#include "core/topology/graph.hpp"

namespace plait {
namespace {

std::string counted(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

/// A level and, for Level::spine, the tier of switches in which the ranks meet.
using LevelAndTier = std::pair<Level, int>;

std::string what_it_joins(const Cluster& cluster, Level level, int meeting_tier) {
  const Product& product = cluster.product();
  const Cluster::Graph& graph = cluster.graph();
  const std::string_view island =
      graph.island_size < product.npus_per_server ? "an island" : "a server";
  const SwitchFabric& switches = cluster.switch_fabric();
  switch (level) {
    case Level::sio: return "the dies of a card";
    case Level::mesh: return fmt::format("each pair of NPUs in {}", island);
    case Level::port: return fmt::format("the NPUs of {}, through a switch", island);
    case Level::pcie:
      return product.pcie_pairs == PciePairs::all ? "the islands of a server"
                                                  : "matching NPUs of a server's islands";
    case Level::pod:
      if (!cluster.has_pod_uplinks()) return "the servers of a super-pod";
      return fmt::format("the servers of a super-pod, each {} with {} up ({:g}:1)",
                         product.pod_switches.servers_per_switch == 1
                             ? "one"
                             : std::to_string(product.pod_switches.servers_per_switch),
                         text::format_bandwidth(cluster.bandwidth(graph.pod_uplinks)),
                         product.pod_switches.oversubscription);
    case Level::network:
      if (switches.flat_tier() == switches.top()) return "a NIC for each NPU, non-blocking";
      return fmt::format("the NICs on a {}", switches.tiers()[switches.flat_tier()].name);
    case Level::spine: break;
  }
  const Tier& below = switches.tiers()[meeting_tier - 1];
  return fmt::format("{} {}, each with {} up ({:g}:1{})", below.subtrees, below.plural,
                     text::format_bandwidth(below.upward_bandwidth()), below.oversubscription,
                     product.network.routing == Routing::ecmp ? ", hashed" : "");
}

/// The link of one pair of ranks at each level that occurs. Trying all pairs would take quadratic
/// time. Instead, within each unit of hardware, a rank is paired with the unit's first rank and
/// with the rank before it, which crosses every kind of boundary inside that unit.
std::map<LevelAndTier, Link> example_links(const Cluster& cluster) {
  const SwitchFabric& switches = cluster.switch_fabric();
  std::map<LevelAndTier, Link> links;
  const auto scan = [&](auto unit_of) {
    std::unordered_map<std::int64_t, std::pair<Rank, Rank>> first_and_last;
    for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
      const auto [unit, fresh] = first_and_last.try_emplace(unit_of(rank), rank, rank);
      if (fresh) continue;
      for (const Rank other : {unit->second.first, std::exchange(unit->second.second, rank)}) {
        const Level level = cluster.level(rank, other);
        const int tier = level == Level::spine ? switches.meeting_tier(rank, other) : 0;
        const auto [entry, is_new] = links.try_emplace({level, tier});
        if (!is_new) continue;
        entry->second = cluster.link(rank, other);
        // These two ranks may have NICs of another speed, which get a row of their own.
        if (level < Level::network) continue;
        entry->second.bandwidth =
            switches.connection(tier, switches.network().nic.bandwidth).bandwidth;
      }
    }
  };
  for (const auto unit : {&Place::card, &Place::island, &Place::server, &Place::pod}) {
    scan([&](Rank rank) { return cluster.place(rank).*unit; });
  }
  // NPUs at the same position in a server's islands, which PCIe may join.
  scan([&](Rank rank) {
    const Place& place = cluster.place(rank);
    return std::int64_t{place.server} * most_ranks + cluster.graph().position(place);
  });
  // The top tier's one subtree is the whole cluster.
  for (int tier = 0; tier <= switches.top(); ++tier) {
    scan([&](Rank rank) { return switches.subtree_of(rank, tier); });
  }
  return links;
}

}  // namespace

std::string headline(const Cluster& cluster) {
  const Product& product = cluster.product();
  std::string line = fmt::format("{}: {}", product.name, counted(cluster.ranks(), "rank"));
  if (product.dies_per_card > 1) line += " (dies)";
  line += fmt::format(" on {} in {}", counted(cluster.cards(), "card"),
                      counted(cluster.servers(), "server"));
  if (product.pod && cluster.servers() > 1) line += " and " + counted(cluster.pods(), "super-pod");
  return line;
}

std::vector<LevelSummary> levels_of(const Cluster& cluster) {
  const auto& provenance = cluster.product().provenance;
  std::vector<LevelSummary> levels;
  for (const auto& [key, link] : example_links(cluster)) {
    const auto [level, meeting_tier] = key;
    const auto parameter =
        provenance.find(fmt::format("{}.bandwidth", name(std::min(level, Level::network))));
    levels.push_back({level, link, what_it_joins(cluster, level, meeting_tier),
                      parameter == provenance.end() ? "" : parameter->second.basis});
  }
  const auto network = std::ranges::find(levels, LinkKind::roce,
                                         [](const LevelSummary& row) { return row.link.kind; });
  if (network == levels.end()) return levels;
  Link link = network->link;
  std::map<BytesPerSecond, std::vector<int>> servers_by_speed;
  for (const auto& [server, nic] : cluster.product().network.other_nics) {
    if (server < cluster.servers()) servers_by_speed[nic.bandwidth].push_back(server);
  }
  for (const auto& [speed, servers] : servers_by_speed) {
    link.bandwidth = cluster.switch_fabric().connection(0, speed).bandwidth;
    levels.push_back({Level::network, link,
                      fmt::format("the NICs of server{} {}", servers.size() == 1 ? "" : "s",
                                  text::format_ranks(servers))});
  }
  return levels;
}

std::string explain(const Fault& fault) {
  std::vector<std::string> effects;
  if (fault.bandwidth_factor < 1)
    effects.push_back(fmt::format("{:g}% of its bandwidth", 100 * fault.bandwidth_factor));
  if (fault.compute_factor < 1)
    effects.push_back(fmt::format("{:g}% of its compute speed", 100 * fault.compute_factor));
  if (fault.late_by > 0) effects.push_back("late by " + text::format_duration(fault.late_by));
  if (fault.down_at < never) effects.push_back("down at " + text::format_duration(fault.down_at));
  if (effects.empty()) effects.emplace_back("healthy");
  return fmt::format("{}: {}", describe(fault), fmt::join(effects, ", "));
}

const std::vector<std::vector<Rank>>& ranks_by_server(const Cluster& cluster) {
  return cluster.graph().ranks_of_server;
}

}  // namespace plait
