#include "core/topology/summary.hpp"

#include <fmt/core.h>
#include <fmt/format.h>

#include <map>
#include <unordered_map>

#include "core/text/units.hpp"
#include "core/topology/graph.hpp"

namespace plait {
namespace {

std::string counted(int count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string what_it_joins(const Cluster& cluster, Level level) {
  const Product& product = cluster.product();
  const Cluster::Graph& graph = cluster.graph();
  const std::string_view island =
      graph.island_size < product.npus_per_server ? "an island" : "a server";
  const std::string_view leaf = product.network.wiring == Wiring::rail ? "rail" : "leaf";
  switch (level) {
    case Level::sio: return "the dies of a card";
    case Level::mesh: return fmt::format("each pair of NPUs in {}", island);
    case Level::port: return fmt::format("the NPUs of {}, through a switch", island);
    case Level::pcie:
      return product.pcie_pairs == PciePairs::all ? "the islands of a server"
                                                  : "matching NPUs of a server's islands";
    case Level::pod: return "the servers of a super-pod";
    case Level::network:
      return graph.uplinks == 0 ? "a NIC for each NPU, non-blocking"
                                : fmt::format("the NICs on a {}", leaf);
    case Level::spine: break;
  }
  return fmt::format(
      "{} {}, each with {} up ({:g}:1{})", cluster.leaves(), leaf == "rail" ? "rails" : "leaves",
      text::format_bandwidth(graph.uplinks * graph.uplink_bandwidth),
      product.network.oversubscription, product.network.routing == Routing::ecmp ? ", hashed" : "");
}

/// Some pair at each level. Within any unit of hardware, a rank is tried against the unit's first
/// rank and against the one before, which is enough to cross every seam in it.
std::map<Level, Link> example_links(const Cluster& cluster) {
  std::map<Level, Link> links;
  const auto scan = [&](auto unit_of) {
    std::unordered_map<std::int64_t, std::pair<Rank, Rank>> first_and_last;
    for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
      const auto [unit, fresh] =
          first_and_last.try_emplace(unit_of(cluster.place(rank)), rank, rank);
      if (fresh) continue;
      for (const Rank other : {unit->second.first, std::exchange(unit->second.second, rank)}) {
        links.try_emplace(cluster.level(rank, other), cluster.link(rank, other));
      }
    }
  };
  for (const auto unit :
       {&Place::card, &Place::island, &Place::server, &Place::pod, &Place::leaf}) {
    scan([&](const Place& place) { return place.*unit; });
  }
  scan([&](const Place& place) {
    return std::int64_t{place.server} * most_ranks + cluster.graph().position(place);
  });
  scan([](const Place&) { return 0; });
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
  for (const auto& [level, link] : example_links(cluster)) {
    const auto figure =
        provenance.find(fmt::format("{}.bandwidth", name(std::min(level, Level::network))));
    levels.push_back({level, link, what_it_joins(cluster, level),
                      figure == provenance.end() ? "" : figure->second.basis});
  }
  return levels;
}

std::string explain(const Fault& fault) {
  std::vector<std::string> effects;
  if (fault.bandwidth_factor < 1)
    effects.push_back(fmt::format("{:g}% of its bandwidth", 100 * fault.bandwidth_factor));
  if (fault.late_by > 0) effects.push_back("late by " + text::format_duration(fault.late_by));
  if (fault.down_at < never) effects.push_back("down at " + text::format_duration(fault.down_at));
  if (effects.empty()) effects.emplace_back("healthy");
  return fmt::format("{}: {}", describe(fault), fmt::join(effects, ", "));
}

std::vector<std::vector<Rank>> ranks_by_server(const Cluster& cluster) {
  std::vector<std::vector<Rank>> servers(cluster.servers());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank)
    servers[cluster.place(rank).server].push_back(rank);
  return servers;
}

}  // namespace plait
