// The RoCE network is written as a tree, in which SimGrid finds the routes itself. Pairs that take
// another way, within a super-pod or by ECMP, each get a bypass route.
#include "backend_sim/simgrid/platform_xml.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "core/base/log.hpp"
#include "core/topology/network/surviving_routes.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

// As many as 1,024 ranks have, which makes about 250 MB of text.
constexpr double most_listed_routes = 1024 * 1024;
// Bytes a second, for a link that only adds latency.
constexpr double unlimited_link = 1e18;

// SimGrid's defaults imitate TCP on the Internet. These settings give plain links.
constexpr std::string_view preamble = R"(<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <config>
    <prop id="network/model" value="CM02"/>
    <prop id="network/crosstraffic" value="0"/>
    <prop id="network/TCP-gamma" value="0"/>
  </config>
  <zone id="plait" routing="DijkstraCache">
)";

class PlatformWriter {
 public:
  explicit PlatformWriter(const Cluster& cluster)
      : cluster_(cluster), switches_(cluster.switch_fabric()), routes_(cluster) {}

  std::string write() && {
    for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
      nodes_ += fmt::format("    <host id=\"npu{}\" speed=\"1Gf\"/>\n", rank);
    }
    add_tree();
    add_bypasses();
    return fmt::format("{}{}{}{}  </zone>\n</platform>\n", preamble, nodes_, links_, edges_);
  }

 private:
  std::string router(int tier, int subtree) const {
    return fmt::format("{}{}", switches_.tiers()[tier].name, subtree);
  }

  // Returns the element by which a route names the link.
  std::string declare(const std::string& id, BytesPerSecond bandwidth, Seconds latency,
                      bool shared) {
    fmt::format_to(std::back_inserter(links_),
                   "    <link id=\"{}\" bandwidth=\"{}Bps\" latency=\"{}s\"{}/>\n", id, bandwidth,
                   latency, shared ? "" : " sharing_policy=\"FATPIPE\"");
    return fmt::format("<link_ctn id=\"{}\"/>", id);
  }

  // It caps each transfer's rate and delays it, but transfers do not share it.
  const std::string& delay(Seconds latency, BytesPerSecond bandwidth) {
    const auto [known, is_new] = delays_.try_emplace({latency, bandwidth});
    if (is_new) {
      known->second =
          declare(fmt::format("delay{}", delays_.size() - 1), bandwidth, latency, false);
    }
    return known->second;
  }

  const std::string& link(WireId wire) {
    const auto [known, is_new] = wires_.try_emplace(wire);
    if (!is_new) return known->second;
    std::string id = wire < cluster_.wires() ? cluster_.describe(wire)
                                             : fmt::format("degraded{}", wire - cluster_.wires());
    if (const std::size_t arrow = id.find("->"); arrow != std::string::npos)
      id.replace(arrow, 2, " to ");
    std::ranges::replace(id, ' ', '_');
    return known->second = declare(id, routes_.bandwidth(wire), 0, true);
  }

  void add_edge(std::string_view element, const std::string& from, const std::string& to,
                const std::string& links) {
    // A bypass always runs one way, and has no such attribute.
    const std::string_view one_way = element == "route" ? " symmetrical=\"NO\"" : "";
    fmt::format_to(std::back_inserter(edges_), "    <{0} src=\"{1}\" dst=\"{2}\"{3}>{4}</{0}>\n",
                   element, from, to, one_way, links);
  }

  void add_both_ways(const std::string& below, const std::string& above,
                     std::optional<WireId> upward, Seconds latency) {
    for (const int downward : {0, 1}) {
      const std::string links =
          (upward ? link(*upward + downward) : "") + delay(latency, unlimited_link);
      add_edge("route", downward == 0 ? below : above, downward == 0 ? above : below, links);
    }
  }

  void add_tree() {
    const Network& network = switches_.network();
    for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
      const WireId nic = cluster_.wires_of({Fault::Part::nic, rank}).front();
      add_both_ways(fmt::format("npu{}", rank), router(0, switches_.subtree_of(rank, 0)), nic,
                    network.nic.latency / 2);
    }
    for (int index = 0; index <= switches_.top(); ++index) {
      const Tier& tier = switches_.tiers()[index];
      for (int subtree = 0; subtree < tier.subtrees; ++subtree) {
        nodes_ += fmt::format("    <router id=\"{}\"/>\n", router(index, subtree));
        if (index == switches_.top()) continue;
        add_both_ways(
            router(index, subtree), router(index + 1, tier.parent[subtree]),
            tier.can_block ? std::optional(switches_.wire_of({index, subtree})) : std::nullopt,
            network.hop_latency);
      }
    }
  }

  // The tree has one way between two NICs, and no faulty uplinks.
  bool tree_has_all_network_routes() const {
    const bool has_choices = switches_.top() > 0 || switches_.network().planes > 1;
    return !(switches_.is_hashed() && has_choices) &&
           std::ranges::none_of(cluster_.faults(), &Fault::is_rerouted);
  }

  void add_bypasses() {
    const bool by_pod = tree_has_all_network_routes();
    std::vector<std::vector<Rank>> sets(by_pod ? cluster_.pods() : 1);
    for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
      sets[by_pod ? cluster_.place(rank).pod : 0].push_back(rank);
    }
    double pairs = 0;
    for (const std::vector<Rank>& set : sets)
      pairs += static_cast<double>(set.size() * (set.size() - 1));
    if (pairs > most_listed_routes) {
      throw InputError(
          fmt::format("a platform must list the route of each pair {}, and {:.0f} pairs are above "
                      "the limit of {}",
                      by_pod ? "within a super-pod" : "under ECMP or with faulty uplinks", pairs,
                      most_listed_routes));
    }
    for (const std::vector<Rank>& set : sets) {
      for (const Rank from : set) {
        for (const Rank to : set) {
          if (from != to) add_bypass(from, to);
        }
      }
    }
  }

  void add_bypass(Rank from, Rank to) {
    routes_.route(from, to, route_, Detour::none, 0);
    std::string links;
    for (const WireId wire : route_) links += link(wire);
    const Link whole = cluster_.link(from, to);
    add_edge("bypassRoute", fmt::format("npu{}", from), fmt::format("npu{}", to),
             links + delay(whole.latency, whole.bandwidth));
  }

  const Cluster& cluster_;
  const SwitchFabric& switches_;
  SurvivingRoutes routes_;
  Route route_;
  std::map<WireId, std::string> wires_;
  std::map<std::pair<Seconds, BytesPerSecond>, std::string> delays_;
  // The format wants these in this order.
  std::string nodes_;
  std::string links_;
  std::string edges_;
};

}  // namespace

std::string platform_xml(const Cluster& cluster) {
  if (cluster.switch_fabric().queue_pairs_for(any_length) > 1) {
    log::warn("a platform has one route for a pair, so it takes that of the first queue pair");
  }
  const auto is_left_out = [](const Fault& fault) {
    return fault.late_by > 0 || fault.interrupts();
  };
  if (std::ranges::any_of(cluster.faults(), is_left_out) ||
      SurvivingRoutes(cluster).find_partition()) {
    log::warn(
        "a platform leaves out late NPUs, partitions, and parts that go down, except for uplinks "
        "and spines that are down from the start");
  }
  return PlatformWriter(cluster).write();
}

}  // namespace plait::sim
