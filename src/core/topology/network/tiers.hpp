// The tiers of switches in the RoCE network, and the number and speed of their uplinks.
//
// The network is a fat tree. NICs plug into the lowest tier, and *uplinks* join each tier to the
// next. A *subtree* of a tier is a set of its switches that serve the same ranks: one leaf switch,
// say, or all the spines above some leaves. The top tier is a single subtree.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// One tier, as a topology describes it.
struct TierSpec {
  /// What a subtree is called in the names of wires, in summaries and in drawings: "leaf".
  std::string_view name;
  std::string_view plural;
  /// Subtrees are numbered from 0 without gaps. Ranks that share one also share one in every tier
  /// above.
  std::vector<int> subtree_of_rank;
  /// How many subtrees of the tier below a full subtree serves. For the lowest tier, how many NICs.
  double fan_in = 1;
  /// A full subtree's bandwidth downwards, divided by its bandwidth upwards.
  double oversubscription = 1;
};

/// The tiers of a product's network, from the lowest. This is the only place that lists them.
std::vector<TierSpec> tiers_of(const Product& product, std::span<const Place> places);

/// A tier with its switches and uplinks counted.
struct Tier : TierSpec {
  int subtrees = 1;
  /// One for each uplink of a subtree below, so that such a subtree reaches them all.
  int switches_per_subtree = 1;
  /// 0 in the top tier.
  int uplinks_per_switch = 0;
  BytesPerSecond uplink_bandwidth = 0;
  /// For each subtree, the one above it. Empty in the top tier.
  std::vector<int> parent;

  int uplinks_per_subtree() const { return switches_per_subtree * uplinks_per_switch; }
  /// Of all the uplinks of one subtree together, in each direction.
  BytesPerSecond upward_bandwidth() const { return uplinks_per_subtree() * uplink_bandwidth; }
};

/// Keeps the tiers that can delay a transfer, and the top one, and gives them uplinks.
///
/// Under ECMP an uplink is about as fast as a NIC, because flows can collide on one. Balanced
/// routing loads all uplinks of a subtree equally, so a single uplink stands for them all, and a
/// tier that is not oversubscribed is left out. Throws std::invalid_argument if the subtrees do not
/// nest, or do not end in a single one.
std::vector<Tier> size_tiers(std::vector<TierSpec> specs, const Network& network);

}  // namespace plait
