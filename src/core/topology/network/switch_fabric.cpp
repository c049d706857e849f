#include "core/topology/network/switch_fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/base/hash.hpp"

namespace plait {
namespace {

// Two ranks that share a subtree of `upper` but not of `lower`, if there are any.
std::optional<std::pair<Rank, Rank>> ranks_that_meet(const Tier& lower, const Tier& upper) {
  std::vector<Rank> first_ranks(upper.subtrees, -1);
  for (Rank rank = 0; rank < std::ssize(upper.subtree_of_rank); ++rank) {
    Rank& first = first_ranks[upper.subtree_of_rank[rank]];
    if (first < 0) first = rank;
    if (lower.subtree_of_rank[first] != lower.subtree_of_rank[rank]) return std::pair(first, rank);
  }
  return std::nullopt;
}

}  // namespace

SwitchFabric::SwitchFabric(std::vector<Tier> tiers, const Network& network, WireId first_wire)
    : tiers_(std::move(tiers)),
      top_(static_cast<int>(tiers_.size()) - 1),
      routing_(network.routing),
      seed_(network.seed),
      first_wires_{first_wire},
      paths_(tiers_.size()) {
  for (const Tier& tier : std::span(tiers_).first(top_)) {
    first_wires_.push_back(first_wires_.back() + 2 * tier.subtrees * tier.uplinks_per_subtree());
  }
  const auto ranks = static_cast<Rank>(tiers_.front().subtree_of_rank.size());
  for (Rank rank = 0; rank < ranks; ++rank) {
    for (int tier = 0; tier < top_; ++tier) {
      first_uplinks_.push_back(wire_of({tier, subtree_of(rank, tier)}));
    }
  }
  find_paths();
}

void SwitchFabric::find_paths() {
  const SwitchGraph graph(tiers_);
  const auto offset_in_subtree = [&](int uplink) {
    return 2 * uplink_of(first_wires_.front() + 2 * uplink).index;
  };
  for (int tier = 1; tier <= top_; ++tier) {
    const auto pair = ranks_that_meet(tiers_[tier - 1], tiers_[tier]);
    if (!pair) continue;
    // A subtree of the lowest tier is one switch, and has that switch's number.
    paths_[tier] = graph.shortest_paths(subtree_of(pair->first, 0), subtree_of(pair->second, 0));
    for (EqualCostPaths::Uplinks& uplinks : paths_[tier].uplinks) {
      uplinks = {offset_in_subtree(uplinks.up), offset_in_subtree(uplinks.down) + 1};
    }
  }
}

BytesPerSecond SwitchFabric::path_bandwidth(int meeting_tier) const {
  BytesPerSecond slowest = unlimited_rate;
  for (const Tier& tier : tiers().first(meeting_tier)) {
    slowest = std::min(slowest, tier.uplink_bandwidth);
  }
  return slowest;
}

int SwitchFabric::choose_path(Rank from, Rank to, int paths) const {
  switch (routing_) {
    // There is one path, whose uplinks each stand for all those of their subtree.
    case Routing::balanced: return 0;
    case Routing::ecmp: break;
  }
  // A real switch hashes a flow's addresses. The two ranks stand in for them.
  const std::uint64_t flow =
      static_cast<std::uint64_t>(from) << 32U | static_cast<std::uint32_t>(to);
  return static_cast<int>(splitmix64(flow, seed_) % paths);
}

void SwitchFabric::route(Rank from, Rank to, WireId nic_out, WireId nic_in, Route& route) const {
  const int height = meeting_tier(from, to);
  route.resize(std::size_t{2} * height + 2);
  auto front = route.begin();
  auto back = route.rbegin();
  *front = nic_out;
  *back = nic_in;
  if (height == 0) return;

  const EqualCostPaths& paths = paths_[height];
  const EqualCostPaths::Uplinks* path =
      paths.uplinks.data() + static_cast<std::size_t>(choose_path(from, to, paths.count)) * height;
  for (int tier = 0; tier < height; ++tier) {
    *++front = first_uplinks_of(from)[tier] + path[tier].up;
    *++back = first_uplinks_of(to)[tier] + path[tier].down;
  }
}

UplinkWire SwitchFabric::uplink_of(WireId wire) const {
  int tier = 0;
  while (wire >= first_wires_.at(tier + 1)) ++tier;
  const int offset = wire - first_wires_[tier];
  const int per_subtree = tiers_[tier].uplinks_per_subtree();
  return {tier, offset / 2 / per_subtree, offset / 2 % per_subtree, offset % 2 == 0};
}

WireId SwitchFabric::wire_of(const UplinkWire& uplink) const {
  const int number = uplink.subtree * tiers_[uplink.tier].uplinks_per_subtree() + uplink.index;
  return first_wires_[uplink.tier] + 2 * number + (uplink.upward ? 0 : 1);
}

std::string SwitchFabric::describe(WireId wire) const {
  const UplinkWire uplink = uplink_of(wire);
  const Tier& tier = tiers_[uplink.tier];
  return fmt::format("{} {} uplink{} {}", tier.name, uplink.subtree,
                     tier.uplinks_per_subtree() > 1 ? fmt::format(" {}", uplink.index) : "",
                     uplink.upward ? "out" : "in");
}

}  // namespace plait
