// The tiers of switches in the RoCE network, and the number and speed of their uplinks.
//
// The network is a fat tree. NICs plug into the lowest tier, and *uplinks* join each tier to the
// next. A *subtree* of a tier is a set of its switches that serve the same ranks: one leaf switch,
// say, or all the spines above some leaves. The top tier is a single subtree.
//
// A network of several *planes* is so many copies of the tree, each joined to one port of every
// NIC. Here the copies of a leaf count as one switch, whose uplinks are numbered plane by plane.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

/// One tier, as a topology describes it.
struct TierSpec {
  /// What a subtree is called in the names of wires, in summaries and in drawings: "block".
  std::string_view name;
  std::string_view plural;
  /// What one of its switches is called: "spine".
  std::string_view switch_name;
  /// Subtrees are numbered from 0 without gaps. Ranks that share one also share one in every tier
  /// above.
  std::vector<int> subtree_of_rank;
  /// How many subtrees of the tier below a full subtree serves. For the lowest tier, how many NICs.
  int fan_in = 1;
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
  /// Balanced routing loads all uplinks of a subtree equally, so one wire each way stands for them
  /// all. Under ECMP each has its own, because flows can collide on one.
  int wires_per_subtree = 0;
  BytesPerSecond wire_bandwidth = 0;
  /// Whether its uplinks can delay a transfer while they are healthy. If not, routes leave them
  /// out.
  bool can_block = false;
  /// For each subtree, the one above it. Empty in the top tier.
  std::vector<int> parent;

  int uplinks_per_subtree() const { return switches_per_subtree * uplinks_per_switch; }
  /// Of all the uplinks of one subtree together, in each direction.
  BytesPerSecond upward_bandwidth() const { return wires_per_subtree * wire_bandwidth; }
};

/// Keeps the tiers up to the first that joins all ranks, and gives them uplinks that are each about
/// as fast as a NIC's port. Throws std::invalid_argument if the subtrees do not nest, or do not end
/// in a single one.
std::vector<Tier> size_tiers(std::vector<TierSpec> specs, const Network& network);

}  // namespace plait
