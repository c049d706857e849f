// The switches between the NICs: which uplinks a transfer crosses, and who else shares them.
#pragma once

#include <algorithm>
#include <cstdint>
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

/// Two ranks, with the first outgoing wire of one's NIC and the first incoming wire of the other's.
struct NicPair {
  Rank from = 0;
  Rank to = 0;
  WireId out = 0;
  WireId in = 0;
};

/// In each direction. Like uplinks, a NIC's ports have wires of their own only under ECMP.
inline int wires_per_nic(const Network& network) {
  return network.routing == Routing::ecmp ? network.planes : 1;
}

/// A fat tree of any number of tiers; tiers.hpp defines the terms. Immutable.
///
/// All subtrees of a tier are wired alike. So if a path names each uplink by its index within its
/// subtree, all pairs of ranks that meet in the same tier have the same paths. They are searched in
/// the SwitchGraph once for each tier, and routing a pair is then a lookup.
class SwitchFabric {
 public:
  /// Takes the result of size_tiers. The uplinks get the wires from `first_wire` on, tier by tier
  /// and subtree by subtree. They come in twos: the upward one, and then the downward one. The
  /// network must outlive this.
  SwitchFabric(std::vector<Tier> tiers, const Network& network, WireId first_wire);

  const Network& network() const { return *network_; }
  bool is_hashed() const { return network_->routing == Routing::ecmp; }
  /// From the lowest.
  std::span<const Tier> tiers() const { return tiers_; }
  /// The index of the top tier, which is also the number of tiers that have uplinks.
  int top() const { return top_; }
  bool can_block() const { return std::ranges::any_of(tiers_, &Tier::can_block); }
  /// The highest tier whose subtrees act as a single switch: no uplink within them can block, or
  /// adds latency.
  int flat_tier() const { return flat_tier_; }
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
  /// What one transfer gets at best between NICs of that bandwidth which meet in that tier.
  LinkModel connection(int meeting_tier, BytesPerSecond nic) const;

  /// The shortest paths between ranks that meet in a tier are numbered plane by plane.
  int paths(int meeting_tier) const { return paths_[meeting_tier].count; }
  /// The indices of a path's uplinks within their subtrees, from the lowest tier.
  std::span<const EqualCostPaths::Uplinks> uplinks_of(int meeting_tier, int path) const {
    return std::span(paths_[meeting_tier].uplinks)
        .subspan(static_cast<std::size_t>(path) * meeting_tier, meeting_tier);
  }
  /// Over how many paths a transfer is split. Balanced routing has one, which stands for all.
  int queue_pairs_for(Bytes length) const {
    if (network_->queue_pairs == 1 || !is_hashed()) return 1;
    return static_cast<int>(
        std::clamp<Bytes>(length / network_->queue_pair_threshold, 1, network_->queue_pairs));
  }
  /// What a switch computes from the addresses and ports of a queue pair's packets.
  std::uint64_t hash_of(Rank from, Rank to, int queue_pair) const;
  /// The path that a queue pair takes while all is healthy.
  int path_of(Rank from, Rank to, int queue_pair) const;
  /// Appends the wires of the NICs, and between them those of the path's uplinks that can block.
  void append_path(const NicPair& nics, int path, Route& route) const;

  /// These three take only the wires of uplinks. Under balanced routing, the index is 0.
  UplinkWire uplink_of(WireId wire) const;
  WireId wire_of(const UplinkWire& uplink) const;
  /// As "leaf 2 uplink 0 out". The second number is left out if a subtree has only one wire.
  std::string describe(WireId wire) const;

 private:
  const WireId* first_uplinks_of(Rank rank) const {
    return first_uplinks_.data() + static_cast<std::size_t>(rank) * top_;
  }
  void find_paths();

  std::vector<Tier> tiers_;
  const Network* network_;
  int top_;
  int flat_tier_ = 0;
  /// For each tier. The top tier has no wires, so its entry is the end of them all.
  std::vector<WireId> first_wires_;
  /// For each rank, and within it for each tier with uplinks, the first wire of the rank's subtree.
  /// Routing is in the simulator's inner loop, and this keeps what it needs of a rank together.
  std::vector<WireId> first_uplinks_;
  /// By meeting tier. Each uplink is given by its index within its subtree.
  std::vector<EqualCostPaths> paths_;
};

}  // namespace plait
