#include "core/topology/network/tiers.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace plait {
namespace {

// Uplinks are bought for full servers, however many of their NPUs a job uses.
double nics_of_a_full_leaf(const Product& product, std::span<const Place> places) {
  const Network& network = product.network;
  int servers = std::ranges::max(places, {}, &Place::server).server + 1;
  if (network.servers_per_leaf > 0) servers = std::min(servers, network.servers_per_leaf);
  const double nics_per_server = network.wiring == Wiring::rail ? 1 : product.npus_per_server;
  return servers * nics_per_server;
}

std::vector<int> parents_of(const Tier& lower, const Tier& upper) {
  std::vector<int> parents(lower.subtrees, -1);
  for (std::size_t rank = 0; rank < lower.subtree_of_rank.size(); ++rank) {
    int& parent = parents[lower.subtree_of_rank[rank]];
    if (parent < 0) parent = upper.subtree_of_rank[rank];
    if (parent != upper.subtree_of_rank[rank]) {
      throw std::invalid_argument("a subtree of switches lies under two others");
    }
  }
  if (std::ranges::min(parents) < 0) throw std::invalid_argument("a subtree serves no rank");
  return parents;
}

}  // namespace

std::vector<TierSpec> tiers_of(const Product& product, std::span<const Place> places) {
  const Network& network = product.network;
  const auto for_each_rank = [&](auto subtree_of) {
    std::vector<int> subtrees(places.size());
    std::ranges::transform(places, subtrees.begin(), subtree_of);
    return subtrees;
  };
  const bool rails = network.wiring == Wiring::rail;
  return {{.name = rails ? "rail" : "leaf",
           .plural = rails ? "rails" : "leaves",
           .subtree_of_rank = for_each_rank([](const Place& place) { return place.leaf; }),
           .fan_in = nics_of_a_full_leaf(product, places),
           .oversubscription = network.oversubscription},
          {.name = "spine", .subtree_of_rank = for_each_rank([](const Place&) { return 0; })}};
}

std::vector<Tier> size_tiers(std::vector<TierSpec> specs, const Network& network) {
  const bool hashed = network.routing == Routing::ecmp;
  std::vector<Tier> tiers;
  // What a full subtree can send upwards, as a number of NICs.
  double upward_nics = 1;
  for (TierSpec& spec : specs) {
    upward_nics = upward_nics * spec.fan_in / spec.oversubscription;
    Tier tier{std::move(spec)};
    tier.subtrees = std::ranges::max(tier.subtree_of_rank) + 1;
    const bool is_top = tier.subtrees == 1;
    if (!is_top && !hashed && tier.oversubscription == 1) continue;

    if (!tiers.empty()) {
      tiers.back().parent = parents_of(tiers.back(), tier);
      tier.switches_per_subtree = tiers.back().uplinks_per_subtree();
    }
    if (!is_top) {
      tier.uplinks_per_switch =
          hashed ? static_cast<int>(std::ceil(upward_nics / tier.switches_per_subtree)) : 1;
      tier.uplink_bandwidth = network.nic.bandwidth * upward_nics / tier.uplinks_per_subtree();
    }
    tiers.push_back(std::move(tier));
    if (is_top) return tiers;
  }
  throw std::invalid_argument("no tier of switches joins all ranks");
}

}  // namespace plait
