// Small clusters of every product and wiring, with scattered devices and shuffled ranks.
#pragma once

#include <algorithm>
#include <random>

#include "core/topology/cluster.hpp"

namespace plait {

inline Cluster scattered_cluster(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return static_cast<int>(random() % limit); };
  const std::vector<std::string_view> names = product_names();
  Product product = builtin_product(names[seed % names.size()]);
  if (product.chip == Chip::ideal) product.npus_per_server = 1 + below(4);
  if (product.pod) product.servers_per_pod = 1 + below(3);
  if (product.port && below(3) == 0) product.pod.bandwidth = 2 * product.port.bandwidth;
  product.network.wiring = below(3) == 0 ? Wiring::rail : Wiring::leaf;
  product.network.routing = below(3) == 0 ? Routing::ecmp : Routing::balanced;
  product.network.servers_per_leaf = below(3);
  product.network.oversubscription = 1 << below(6);

  std::vector<Seat> seats =
      seats_in_order(product, std::vector(1 + below(4), product.npus_per_server));
  std::shuffle(seats.begin(), seats.end(), random);
  seats.resize(std::min<std::size_t>(seats.size(), 2 + below(14)));
  return {product, seats};
}

}  // namespace plait
