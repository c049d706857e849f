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
      network_(&network),
      top_(static_cast<int>(tiers_.size()) - 1),
      first_wires_{first_wire},
      paths_(tiers_.size()) {
  while (flat_tier_ < top_ && !tiers_[flat_tier_].can_block && network.hop_latency == 0) {
    ++flat_tier_;
  }
  for (const Tier& tier : std::span(tiers_).first(top_)) {
    first_wires_.push_back(first_wires_.back() + 2 * tier.subtrees * tier.wires_per_subtree);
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
  paths_.front().count = network_->planes;
  const SwitchGraph graph(tiers_);
  for (int meeting = 1; meeting <= top_; ++meeting) {
    const auto pair = ranks_that_meet(tiers_[meeting - 1], tiers_[meeting]);
    if (!pair) continue;
    // A subtree of the lowest tier is one switch, and has that switch's number.
    EqualCostPaths& paths = paths_[meeting] =
        graph.shortest_paths(subtree_of(pair->first, 0), subtree_of(pair->second, 0));
    // The graph numbers uplinks through all tiers and subtrees.
    for (int tier = 0, first = 0; tier < meeting; ++tier) {
      const int per_subtree = tiers_[tier].uplinks_per_subtree();
      for (std::size_t at = tier; at < paths.uplinks.size(); at += meeting) {
        auto& [up, down] = paths.uplinks[at];
        up = (up - first) % per_subtree;
        down = (down - first) % per_subtree;
      }
      first += tiers_[tier].subtrees * per_subtree;
    }
  }
}

LinkModel SwitchFabric::connection(int meeting_tier, BytesPerSecond nic) const {
  const int queue_pairs = queue_pairs_for(any_length);
  const int ports = wires_per_nic(*network_);
  BytesPerSecond bandwidth = nic / ports * std::min(ports, queue_pairs);
  for (const Tier& tier : tiers().first(meeting_tier)) {
    if (!tier.can_block) continue;
    const int wires = std::min(queue_pairs, tier.wires_per_subtree);
    bandwidth = std::min(bandwidth, wires * tier.wire_bandwidth);
  }
  return {bandwidth, network_->nic.latency + 2 * meeting_tier * network_->hop_latency};
}

std::uint64_t SwitchFabric::hash_of(Rank from, Rank to, int queue_pair) const {
  // The two ranks stand in for the addresses, and the queue pair for the source port.
  const auto bits = [](int number) { return static_cast<std::uint64_t>(number); };
  return splitmix64(bits(queue_pair) << 56U | bits(from) << 32U | bits(to), network_->seed);
}

int SwitchFabric::path_of(Rank from, Rank to, int queue_pair) const {
  if (!is_hashed()) return 0;
  const int planes = network_->planes;
  const int per_plane = paths(meeting_tier(from, to)) / planes;
  const auto path = static_cast<int>(hash_of(from, to, queue_pair) % per_plane);
  if (planes == 1) return path;
  // The NIC chooses the plane, and gives a connection's queue pairs to its ports in turn.
  const auto plane = static_cast<int>(((hash_of(from, to, 0) >> 32U) + queue_pair) % planes);
  return plane * per_plane + path;
}

void SwitchFabric::append_path(const NicPair& nics, int path, Route& route) const {
  const int height = meeting_tier(nics.from, nics.to);
  // Under balanced routing all uplinks of a subtree, and all ports of a NIC, are the same wire.
  const int step = is_hashed() ? 2 : 0;
  const int plane = network_->planes == 1 ? 0 : path * network_->planes / paths(height);
  const std::span<const EqualCostPaths::Uplinks> uplinks = uplinks_of(height, path);
  route.push_back(nics.out + step * plane);
  for (int tier = 0; tier < height; ++tier) {
    if (!tiers_[tier].can_block) continue;
    route.push_back(first_uplinks_of(nics.from)[tier] + step * uplinks[tier].up);
  }
  for (int tier = height - 1; tier >= 0; --tier) {
    if (!tiers_[tier].can_block) continue;
    route.push_back(first_uplinks_of(nics.to)[tier] + step * uplinks[tier].down + 1);
  }
  route.push_back(nics.in + step * plane);
}

UplinkWire SwitchFabric::uplink_of(WireId wire) const {
  int tier = 0;
  while (wire >= first_wires_.at(tier + 1)) ++tier;
  const int offset = wire - first_wires_[tier];
  const int per_subtree = tiers_[tier].wires_per_subtree;
  return {tier, offset / 2 / per_subtree, offset / 2 % per_subtree, offset % 2 == 0};
}

WireId SwitchFabric::wire_of(const UplinkWire& uplink) const {
  const int number = uplink.subtree * tiers_[uplink.tier].wires_per_subtree + uplink.index;
  return first_wires_[uplink.tier] + 2 * number + (uplink.upward ? 0 : 1);
}

std::string SwitchFabric::describe(WireId wire) const {
  const UplinkWire uplink = uplink_of(wire);
  const Tier& tier = tiers_[uplink.tier];
  return fmt::format("{} {} uplink{} {}", tier.name, uplink.subtree,
                     tier.wires_per_subtree > 1 ? fmt::format(" {}", uplink.index) : "",
                     uplink.upward ? "out" : "in");
}

}  // namespace plait
