#include "service/placement.hpp"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "backend_sim/job/work_model.hpp"
#include "core/topology/network/inventory.hpp"
#include "core/topology/network/surviving_routes.hpp"

namespace plait {
namespace {

// Whether a fault may hinder a member of a group.
bool touches(const Fault& fault, Rank rank, const Cluster& cluster, bool spans_leaves) {
  const Place& place = cluster.place(rank);
  switch (fault.part) {
    case Fault::Part::link: return rank == fault.rank || rank == fault.peer;
    case Fault::Part::server: return place.server == fault.number;
    case Fault::Part::uplink: return spans_leaves && place.leaf == fault.number;
    case Fault::Part::spine:
      return spans_leaves && place.block == block_of_spine(cluster.switch_fabric(), fault.number);
    default: return rank == fault.rank;
  }
}

}  // namespace

PlacementKey placement_of(const Cluster& cluster, std::span<const Rank> ranks) {
  PlacementKey placement;
  for (const auto unit : {&Place::device, &Place::card, &Place::island, &Place::server,
                          &Place::pod_switch, &Place::pod, &Place::leaf, &Place::block}) {
    std::unordered_map<int, std::int64_t> numbers;
    for (const Rank rank : ranks) {
      placement.push_back(
          numbers.try_emplace(cluster.place(rank).*unit, numbers.size()).first->second);
    }
    // Algorithms take islands and pods in the cluster's order, which need not be the group's.
    if (unit != &Place::island && unit != &Place::pod && unit != &Place::block) continue;
    std::vector<std::pair<int, std::int64_t>> in_order(numbers.begin(), numbers.end());
    std::ranges::sort(in_order);
    for (const auto& [in_cluster, in_group] : in_order) placement.push_back(in_group);
  }
  for (const Rank rank : ranks) {
    const LinkModel& nic = cluster.product().network.nic_of(cluster.place(rank).server);
    placement.push_back(std::bit_cast<std::int64_t>(nic.bandwidth));
  }
  const bool spans_leaves = std::ranges::any_of(ranks, [&](Rank rank) {
    return cluster.place(rank).leaf != cluster.place(ranks.front()).leaf;
  });
  for (std::int64_t number = 0; const Fault& fault : cluster.faults()) {
    for (std::int64_t member = 0; member < std::ssize(ranks); ++member) {
      if (touches(fault, ranks[member], cluster, spans_leaves))
        placement.insert(placement.end(), {number, member});
    }
    ++number;
  }
  // The lists above vary in length, so this keeps groups of different sizes apart.
  placement.push_back(std::ssize(ranks));
  return placement;
}

bool is_hashed(const Cluster& cluster, std::span<const Rank> ranks) {
  const Level nearest = cluster.product().network.planes > 1 ? Level::network : Level::spine;
  return cluster.switch_fabric().is_hashed() && std::ranges::any_of(ranks, [&](Rank rank) {
           return rank != ranks.front() && cluster.level(ranks.front(), rank) >= nearest;
         });
}

bool calls_for_lockstep(const Cluster& cluster, int ranks, double tasks, Seconds effort) {
  const auto singles_out_groups = [](const Fault& fault) {
    return fault.late_by > 0 || (fault.down_at != never && !fault.is_rerouted());
  };
  return ranks >= sim::fewest_to_approximate &&
         tasks * sim::time_to_simulate_shared_task > effort &&
         std::ranges::none_of(cluster.faults(), singles_out_groups) &&
         !SurvivingRoutes(cluster).find_partition();
}

}  // namespace plait
