// A network of leaves, blocks of spines and a core, which no topology file can describe.
#pragma once

#include <vector>

#include "core/topology/network/tiers.hpp"

namespace plait {

/// Puts each `LeavesPerBlock` leaves under spines of their own, and joins these blocks by a core.
template <int LeavesPerBlock, int CoreOversubscription>
std::vector<TierSpec> with_a_core(const Product& product, std::span<const Place> places) {
  std::vector<TierSpec> tiers = tiers_of(product, places);
  TierSpec blocks{"block", "blocks", tiers.front().subtree_of_rank, LeavesPerBlock,
                  CoreOversubscription};
  for (int& subtree : blocks.subtree_of_rank) subtree /= LeavesPerBlock;
  tiers.back().name = "core";
  tiers.insert(tiers.end() - 1, std::move(blocks));
  return tiers;
}

/// The NICs of three_tier_cluster, in bytes per second.
inline constexpr double three_tier_nic = 25e9;

/// Ideal servers of one NPU, 8 on a leaf and 32 in a block. With leaves oversubscribed 2:1, a leaf
/// can send up 4 NICs' worth, and a block, whose core is oversubscribed 2:1 as well, 8.
inline Cluster three_tier_cluster(int ranks, Routing routing, double leaf_oversubscription = 2,
                                  TierLayout layout = with_a_core<4, 2>) {
  Product product = builtin_product("ideal");
  product.network.nic.bandwidth = three_tier_nic;
  product.network.servers_per_leaf = 8;
  product.network.oversubscription = leaf_oversubscription;
  product.network.routing = routing;
  return {product, seats_in_order(product, std::vector(ranks, 1)), layout};
}

}  // namespace plait
