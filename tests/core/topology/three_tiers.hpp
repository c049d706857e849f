// A network of leaves, blocks of spines and a core, with round numbers.
#pragma once

#include "core/topology/cluster.hpp"

namespace plait {

/// The NICs of three_tier_cluster, in bytes per second.
inline constexpr double three_tier_nic = 25e9;

struct BlockSizes {
  int leaves_per_block = 4;
  double core_oversubscription = 2;
};

/// Ideal servers of one NPU, 8 on a leaf and 32 in a block. With leaves oversubscribed 2:1, a leaf
/// can send up 4 NICs' worth, and a block, whose core is oversubscribed 2:1 as well, 8.
inline Cluster three_tier_cluster(int ranks, Routing routing, double leaf_oversubscription = 2,
                                  BlockSizes blocks = {}) {
  Product product = builtin_product("ideal");
  product.network.nic.bandwidth = three_tier_nic;
  product.network.servers_per_leaf = 8;
  product.network.oversubscription = leaf_oversubscription;
  product.network.routing = routing;
  product.network.leaves_per_block = blocks.leaves_per_block;
  product.network.core_oversubscription = blocks.core_oversubscription;
  return Cluster(product, ranks);
}

}  // namespace plait
