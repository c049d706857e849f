// The switches between the NICs: which uplinks a transfer crosses, and who else shares them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/topology/network/switch_graph.hpp"
#include "core/topology/network/tiers.hpp"

namespace plait {

/// One direction of an uplink.
struct UplinkWire {
  /// The tier and subtree at its lower end.
  int tier = 0;
  int subtree = 0;
  /// Among the uplinks of that subtree.
  int index = 0;
  bool upward = true;
};

/// A fat tree of any number of tiers; tiers.hpp defines the terms. Immutable.
///
/// All subtrees of a tier are wired alike. So if a path names each uplink by its index within its
/// subtree, all pairs of ranks that meet in the same tier have the same paths. They are searched in
/// the SwitchGraph once for each tier, and routing a pair is then a lookup.
class SwitchFabric {
 public:
  /// Takes the result of size_tiers. The uplinks get the wires from `first_wire` on, tier by tier
  /// and subtree by subtree. Each has two: the upward one, and then the downward one.
  SwitchFabric(std::vector<Tier> tiers, const Network& network, WireId first_wire);

  /// From the lowest. A network that never blocks has a single tier.
  std::span<const Tier> tiers() const { return tiers_; }
  /// The index of the top tier, which is also the number of tiers that have uplinks.
  int top() const { return top_; }
  bool has_uplinks() const { return top_ > 0; }
  int subtree_of(Rank rank, int tier) const { return tiers_[tier].subtree_of_rank[rank]; }

  /// The lowest tier in which two ranks share a subtree. A path between them climbs that many
  /// uplinks, and descends as many.
  int meeting_tier(Rank a, Rank b) const {
    const WireId* ours = first_uplinks_of(a);
    const WireId* theirs = first_uplinks_of(b);
    int tier = 0;
    while (tier < top_ && ours[tier] != theirs[tier]) ++tier;
    return tier;
  }
  /// Of the slowest uplink below a tier, which limits one transfer between ranks that meet there.
  BytesPerSecond path_bandwidth(int meeting_tier) const;
  /// Overwrites `route` with `nic_out`, the uplinks of the path that the routing policy chooses,
  /// and `nic_in`.
  void route(Rank from, Rank to, WireId nic_out, WireId nic_in, Route& route) const;

  /// These three take only the wires of uplinks.
  UplinkWire uplink_of(WireId wire) const;
  WireId wire_of(const UplinkWire& uplink) const;
  /// As "leaf 2 uplink 0 out". The second number is left out if a subtree has only one uplink.
  std::string describe(WireId wire) const;

 private:
  const WireId* first_uplinks_of(Rank rank) const {
    return first_uplinks_.data() + static_cast<std::size_t>(rank) * top_;
  }
  void find_paths();
  int choose_path(Rank from, Rank to, int paths) const;

  std::vector<Tier> tiers_;
  int top_;
  Routing routing_;
  int seed_;
  /// For each tier. The top tier has no wires, so its entry is the end of them all.
  std::vector<WireId> first_wires_;
  /// For each rank, and within it for each tier with uplinks, the first wire of the rank's subtree.
  /// Routing is in the simulator's inner loop, and this keeps what it needs of a rank together.
  std::vector<WireId> first_uplinks_;
  /// By meeting tier. Each uplink is given as the distance of its wire from the first wire of its
  /// subtree.
  std::vector<EqualCostPaths> paths_;
};

}  // namespace plait
