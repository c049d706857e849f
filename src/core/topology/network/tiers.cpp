#include "core/topology/network/tiers.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <stdexcept>

namespace plait {
namespace {

// Uplinks are bought for full servers, however many of their NPUs a job uses.
int nics_of_a_full_leaf(const Product& product, int servers) {
  const Network& network = product.network;
  if (network.servers_per_leaf > 0) servers = std::min(servers, network.servers_per_leaf);
  const int nics_per_server = network.wiring == Wiring::rail ? 1 : product.npus_per_server;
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
  const auto count = [&](int Place::* unit) {
    return std::ranges::max(places, {}, unit).*unit + 1;
  };
  const auto everyone = [](const Place&) { return 0; };
  const bool rails = network.wiring == Wiring::rail;
  std::vector<TierSpec> tiers{{.name = rails ? "rail" : "leaf",
                               .plural = rails ? "rails" : "leaves",
                               .switch_name = "leaf",
                               .subtree_of_rank = for_each_rank(std::mem_fn(&Place::leaf)),
                               .fan_in = nics_of_a_full_leaf(product, count(&Place::server)),
                               .oversubscription = network.oversubscription}};
  if (count(&Place::block) == 1) {
    tiers.push_back({"spine", {}, "spine", for_each_rank(everyone), count(&Place::leaf)});
    return tiers;
  }
  tiers.push_back({"block", "blocks", "spine", for_each_rank(std::mem_fn(&Place::block)),
                   network.leaves_per_block, network.core_oversubscription});
  tiers.push_back({"core", {}, "core", for_each_rank(everyone), count(&Place::block)});
  return tiers;
}

std::vector<Tier> size_tiers(std::vector<TierSpec> specs, const Network& network) {
  const bool hashed = network.routing == Routing::ecmp;
  const bool has_faster_nics = std::ranges::any_of(network.other_nics, [&](const auto& other) {
    return other.second.bandwidth > network.nic.bandwidth;
  });
  std::vector<Tier> tiers;
  // What a full subtree can send upwards, as a number of NICs.
  double upward_nics = 1;
  for (TierSpec& spec : specs) {
    upward_nics = upward_nics * spec.fan_in / spec.oversubscription;
    Tier tier{std::move(spec)};
    tier.subtrees = std::ranges::max(tier.subtree_of_rank) + 1;
    if (!tiers.empty()) {
      tiers.back().parent = parents_of(tiers.back(), tier);
      tier.switches_per_subtree = tiers.back().uplinks_per_subtree();
    }
    const bool is_top = tier.subtrees == 1;
    if (!is_top) {
      const auto round_up = [](double count) { return static_cast<int>(std::ceil(count)); };
      tier.uplinks_per_switch =
          tiers.empty() ? network.planes * round_up(upward_nics)
                        : round_up(network.planes * upward_nics / tier.switches_per_subtree);
      tier.wires_per_subtree = hashed ? tier.uplinks_per_subtree() : 1;
      tier.wire_bandwidth = network.nic.bandwidth * upward_nics / tier.wires_per_subtree;
      tier.can_block = hashed || tier.oversubscription > 1 || has_faster_nics;
    }
    tiers.push_back(std::move(tier));
    if (is_top) return tiers;
  }
  throw std::invalid_argument("no tier of switches joins all ranks");
}

}  // namespace plait
