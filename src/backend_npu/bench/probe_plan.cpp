#include "backend_npu/bench/probe_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "core/base/arithmetic.hpp"

namespace plait::bench {
namespace {

// Healthy parts differ by less than this.
constexpr double slow_below = 0.85;
// A message also pays for its launch and its copies, so a healthy one may take this many times as
// long as its link alone would.
constexpr double most_overhead = 1.8;

/// The kind of part that a fault can name, and that the two ranks' transfers cross.
std::optional<Fault::Part> part_between(const Cluster& cluster, Rank a, Rank b) {
  const Product& product = cluster.product();
  switch (cluster.level(a, b)) {
    case Level::sio:
    case Level::mesh: return Fault::Part::link;
    case Level::pcie:
      return product.pcie_pairs == PciePairs::matching ? Fault::Part::link : Fault::Part::port;
    case Level::port: return Fault::Part::port;
    // Where servers meet through the port that their own NPUs use, that is timed within the server.
    case Level::pod: return product.port ? std::nullopt : std::optional(Fault::Part::port);
    case Level::network:
    case Level::spine: break;
  }
  return Fault::Part::nic;
}

/// Up to two ranks to time the part with. If either is slow, the other still shows the part's rate.
std::vector<Rank> partners_for(const Cluster& cluster, Rank rank, Fault::Part part) {
  const Place& own = cluster.place(rank);
  std::vector<Rank> partners;
  // One lies on either side, so that at most one is beyond an uplink. The same device comes first.
  for (const int direction : {1, -1}) {
    std::optional<Rank> best;
    for (int distance = 1; distance < cluster.ranks(); ++distance) {
      const Rank other = wrap(rank + direction * distance, cluster.ranks());
      if (best && cluster.place(other).server != cluster.place(*best).server) break;
      if (part_between(cluster, rank, other) != part || std::ranges::count(partners, other) > 0)
        continue;
      if (!best || cluster.place(other).device == own.device) best = other;
    }
    if (best) partners.push_back(*best);
  }
  return partners;
}

BytesPerSecond rate_of_one_transfer(const Cluster& cluster, const ProbePair& pair) {
  const Link link = cluster.link(pair.first, pair.second);
  const Product& product = cluster.product();
  return std::min(link.bandwidth,
                  product.device.task_rate(product.vendor_engine, 1, link.kind, false));
}

Level level_of(const Cluster& cluster, const ProbePair& pair) {
  return std::min(cluster.level(pair.first, pair.second), Level::network);
}

std::string entry_for(const Fault& fault) {
  const std::string part = fault.part == Fault::Part::link
                               ? fmt::format("[{}, {}]", fault.rank, fault.peer)
                               : std::to_string(fault.rank);
  return fmt::format("  - {{{}: {}, bandwidth_factor: {:.3g}}}\n", name(fault.part), part,
                     fault.bandwidth_factor);
}

}  // namespace

std::vector<ProbePair> pairs_to_probe(const Cluster& cluster) {
  std::vector<std::vector<Rank>> servers(cluster.servers());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank)
    servers[cluster.place(rank).server].push_back(rank);
  std::set<std::pair<Rank, Rank>> wanted;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    for (const Rank other : servers[cluster.place(rank).server]) {
      if (rank < other && part_between(cluster, rank, other) == Fault::Part::link)
        wanted.emplace(rank, other);
    }
    for (const Fault::Part part : {Fault::Part::port, Fault::Part::nic}) {
      for (const Rank other : partners_for(cluster, rank, part))
        wanted.insert(std::minmax(rank, other));
    }
  }
  std::vector<ProbePair> pairs;
  std::set<std::pair<Rank, int>> busy;
  for (const auto& [first, second] : wanted) {
    int round = 0;
    while (busy.contains({first, round}) || busy.contains({second, round})) ++round;
    busy.insert({{first, round}, {second, round}});
    pairs.push_back({first, second, round});
  }
  std::ranges::stable_sort(pairs, {}, &ProbePair::round);
  return pairs;
}

// A pair's time is held against that of a healthy pair of its level, which cancels the costs that
// all messages have. The pair that beats three in four of the others counts as healthy.
ProbeResult find_slow_parts(const Cluster& cluster, std::span<const ProbePair> pairs,
                            std::span<const Seconds> times, Bytes bytes) {
  std::map<Level, std::vector<std::pair<Seconds, std::size_t>>> by_level;
  for (std::size_t at = 0; at < pairs.size(); ++at)
    by_level[level_of(cluster, pairs[at])].emplace_back(times[at], at);

  ProbeResult result;
  std::map<std::tuple<Fault::Part, Rank, Rank>, double> factors;
  for (auto& [level, timed] : by_level) {
    std::ranges::sort(timed);
    const auto [usual, typical] = timed[(timed.size() - 1) / 4];
    const BytesPerSecond rate = rate_of_one_transfer(cluster, pairs[typical]);
    const Seconds on_wire = static_cast<double>(bytes) / rate;
    const Seconds launch = cluster.product().device.costs(cluster.product().vendor_engine).launch;
    if (usual > most_overhead * (on_wire + launch)) {
      result.warnings.push_back(
          fmt::format("most {} links move only {:.3g} GB/s, where {:.3g} is expected; 'plait "
                      "calibrate' fits that",
                      name(level), static_cast<double>(bytes) / usual / 1e9, rate / 1e9));
    }
    for (const auto& [time, at] : timed) {
      const auto [first, second, round] = pairs[at];
      const Fault::Part part = part_between(cluster, first, second).value();
      double factor = on_wire / (on_wire + std::max(0.0, time - usual));
      // One transfer may not fill a healthy wire, but it does fill a slow one.
      if (factor < slow_below) factor *= rate / cluster.link(first, second).bandwidth;
      for (const Rank rank : {first, second}) {
        double& best =
            part == Fault::Part::link ? factors[{part, first, second}] : factors[{part, rank, 0}];
        best = std::max(best, factor);
      }
    }
  }
  for (const auto& [which, factor] : factors) {
    const auto [part, rank, peer] = which;
    if (factor < slow_below) result.faults.push_back({part, rank, peer, factor});
  }
  return result;
}

std::string write_topology(const Cluster& cluster, const ProbeResult& result) {
  std::vector<int> npus(cluster.servers());
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) ++npus[cluster.place(rank).server];
  Product product = cluster.product();
  if (product.pod && cluster.pods() > 1)
    product.servers_per_pod = cluster.servers() / cluster.pods();
  const Cluster in_order(product, seats_in_order(product, npus));
  bool is_in_order = true;
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    for (const auto unit : {&Place::pod, &Place::server, &Place::device}) {
      is_in_order &= cluster.place(rank).*unit == in_order.place(rank).*unit;
    }
  }

  std::string text =
      "# Measured by plait-bench --probe, which does not see the network's switches.\n";
  for (const std::string& warning : result.warnings)
    text += fmt::format("# Warning: {}.\n", warning);
  text += fmt::format("version: 1\nproduct: {}\n", product.name);
  if (!is_in_order) {
    text +=
        "# The ranks do not fill the servers in order. Use: -t RANK_TABLE --product THIS_FILE\n";
  } else {
    text += fmt::format("servers: [{}]\n", fmt::join(npus, ", "));
    if (product.pod && cluster.pods() > 1)
      text += fmt::format("servers_per_pod: {}\n", product.servers_per_pod);
  }
  text += result.faults.empty() ? "faults: []\n" : "faults:\n";
  for (const Fault& fault : result.faults) text += entry_for(fault);
  return text;
}

}  // namespace plait::bench
