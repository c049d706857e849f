// What each wire joins, worked out from the wiring rules and not from any route.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "core/topology/cluster.hpp"
#include "core/topology/network/switch_fabric.hpp"

namespace plait {

inline std::string npu_name(Rank rank) { return fmt::format("npu {}", rank); }

/// A switch whose uplinks cannot block is one with the switches above it.
inline std::string switch_name(const SwitchFabric& switches, int tier, int subtree, int index) {
  for (; tier < switches.top() && !switches.tiers()[tier].can_block; ++tier) {
    subtree = switches.tiers()[tier].parent[subtree];
  }
  return fmt::format("switch {} of subtree {} in tier {}", index, subtree, tier);
}

/// The names of the NPU or switch at which a wire starts, and of the one at which it ends.
inline std::pair<std::string, std::string> ends_of(const Cluster& cluster, WireId id) {
  const auto directed = [](bool outward, const std::string& near, const std::string& far) {
    return outward ? std::pair(near, far) : std::pair(far, near);
  };
  const Wire& wire = cluster.wire(id);
  const SwitchFabric& switches = cluster.switch_fabric();
  if (wire.level <= Level::mesh) return {npu_name(wire.from), npu_name(wire.to)};
  if (wire.level == Level::spine) {
    const auto [tier, subtree, index, upward] = switches.uplink_of(id);
    const Tier& lower = switches.tiers()[tier];
    return directed(upward, switch_name(switches, tier, subtree, index / lower.uplinks_per_switch),
                    switch_name(switches, tier + 1, lower.parent[subtree], index));
  }

  const Product& product = cluster.product();
  const bool outward = wire.to == a_switch;
  const Rank rank = outward ? wire.from : wire.to;
  const Place& place = cluster.place(rank);
  const std::string npu = npu_name(rank);
  const std::string pod = fmt::format("pod {}", place.pod);
  // An island's switch is one with its pod's unless the link between them can be a bottleneck.
  const bool narrow = product.pod && product.pod.bandwidth < product.port.bandwidth;
  const std::string island = narrow ? fmt::format("island {}", place.island) : pod;
  if (wire.level == Level::port) return directed(outward, npu, island);
  if (wire.level == Level::pod) return directed(outward, product.port ? island : npu, pod);
  if (wire.level == Level::pcie)
    return directed(outward, npu, fmt::format("pcie {}", place.server));
  return directed(outward, npu, switch_name(switches, 0, switches.subtree_of(rank, 0), 0));
}

/// Whether the route starts at one rank, continues each wire with the next, and ends at the other.
inline testing::AssertionResult is_a_path(const Cluster& cluster, const Route& route, Rank from,
                                          Rank to) {
  std::string at = npu_name(from);
  for (const WireId wire : route) {
    auto [start, end] = ends_of(cluster, wire);
    if (start != at) {
      return testing::AssertionFailure()
             << cluster.describe(wire) << " starts at " << start << ", not at " << at;
    }
    at = std::move(end);
  }
  if (at == npu_name(to)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the route to " << npu_name(to) << " ends at " << at;
}

}  // namespace plait
