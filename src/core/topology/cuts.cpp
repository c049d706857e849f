#include "core/topology/cuts.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "core/topology/graph.hpp"
#include "core/topology/network/inventory.hpp"

namespace plait {
namespace {

/// The fraction of its bandwidth that each part has at time 0. Faults that come later only take
/// more away, so no part ever has more.
class SurvivingFractions {
 public:
  explicit SurvivingFractions(const Cluster& cluster) : switches_(cluster.switch_fabric()) {
    const auto lower = [](auto& fractions, auto part, double fraction) {
      double& least = fractions.try_emplace(part, 1).first->second;
      least = std::min(least, fraction);
    };
    for (const Fault& fault : cluster.faults()) {
      const double fraction = fault.down_at == 0 ? 0 : fault.bandwidth_factor;
      for (const WireId wire : cluster.wires_of(fault)) lower(wires_, wire, fraction);
      if (!fault.is_rerouted()) continue;
      for (const UplinkWire& uplink : uplinks_of(switches_, fault)) {
        lower(uplinks_[{uplink.tier, uplink.subtree}], uplink.index, fraction);
      }
    }
  }

  double of_wire(WireId wire) const {
    const auto found = wires_.find(wire);
    return found == wires_.end() ? 1 : found->second;
  }

  /// Of all uplinks of a subtree together.
  double of_uplinks(int tier, int subtree) const {
    const auto faulty = uplinks_.find({tier, subtree});
    if (faulty == uplinks_.end()) return 1;
    double lost = 0;
    for (const auto& [index, fraction] : faulty->second) lost += 1 - fraction;
    return 1 - lost / switches_.tiers()[tier].uplinks_per_subtree();
  }

  bool has_faulty_wires() const { return !wires_.empty(); }
  bool has_faulty_uplinks() const { return !uplinks_.empty(); }

 private:
  const SwitchFabric& switches_;
  std::unordered_map<WireId, double> wires_;
  /// By tier and subtree, and then by index.
  std::map<std::pair<int, int>, std::map<int, double>> uplinks_;
};

/// Finds the capacity of one part after another. It counts the group's members in each card,
/// island, server, pod and subtree of switches. With a part's own members subtracted, these counts
/// say which links lead to an *outsider*: a member that is not in the part.
class CapacityFinder {
 public:
  CapacityFinder(const Cluster& cluster, std::span<const Rank> members,
                 const SurvivingFractions& surviving)
      : graph_(cluster.graph()),
        surviving_(surviving),
        switches_(cluster.switch_fabric()),
        ranks_(cluster.ranks()),
        cards_(cluster.cards()),
        islands_(cluster.islands()),
        servers_(cluster.servers()),
        pods_(cluster.pods()),
        pod_switches_(graph_.pod_switches) {
    for (const Tier& tier : switches_.tiers()) subtrees_.emplace_back(tier.subtrees);
    if (graph_.product.pcie && graph_.product.pcie_pairs == PciePairs::matching) {
      columns_.resize(static_cast<std::size_t>(cluster.servers()) * graph_.island_size);
    }
    for (const auto& [server, nic] : graph_.product.network.other_nics) {
      fastest_nic_ = std::max(fastest_nic_, nic.capacity());
    }
    count(members, +1);
  }

  BytesPerSecond capacity_of(std::span<const Rank> part) {
    count(part, -1);
    BytesPerSecond capacity = 0;
    std::map<int, BytesPerSecond> nics_by_subtree;
    std::map<int, BytesPerSecond> into_pod_by_switch;
    for (const Rank rank : part) {
      const Place& place = graph_.places[rank];
      const RankWires& own = graph_.rank_wires[rank];
      Peers peers = peers_of(place);
      // With no outsider under its switch, all that it sends into the pod crosses the uplink.
      if (graph_.pod_uplinks != no_wire && pod_switches_[place.pod_switch] == 0 && peers.pod > 0) {
        into_pod_by_switch[place.pod_switch] +=
            switched_capacity({.pod = std::exchange(peers.pod, 0)}, own);
      }
      capacity += direct_capacity(own) + switched_capacity(peers, own);
      if (peers.network == 0) continue;
      nics_by_subtree[switches_.subtree_of(rank, 0)] +=
          capacity_of(graph_.product.network.nic_of(place.server), own.nic);
    }
    for (const auto& [pod_switch, rate] : into_pod_by_switch) {
      capacity += std::min(rate, pod_uplink());
    }
    for (const auto& [subtree, rate] : limited_by_uplinks(std::move(nics_by_subtree))) {
      capacity += rate;
    }
    count(part, +1);
    return capacity;
  }

 private:
  /// How many outsiders an NPU reaches through each kind of switch. This mirrors Cluster::level.
  struct Peers {
    int port = 0;
    int detour = 0;
    int pcie = 0;
    int pod = 0;
    int network = 0;
  };

  Peers peers_of(const Place& place) const {
    const Product& product = graph_.product;
    const int in_island = islands_[place.island];
    Peers peers;
    if (product.port) peers.port = in_island - cards_[place.card];
    if (product.mesh && product.detour) peers.detour = in_island;
    if (product.pcie) peers.pcie = servers_[place.server] - in_island;
    // The only NPU of this column in this island is the NPU itself, so every outsider in the column
    // is reached over PCIe.
    if (!columns_.empty()) peers.pcie = columns_[column(place)];
    if (product.pod) peers.pod = pods_[place.pod] - in_island - peers.pcie;
    peers.network = total_ - in_island - peers.pcie - peers.pod;
    return peers;
  }

  BytesPerSecond capacity_of(const LinkModel& link, WireId wire) const {
    return link.capacity() * surviving_.of_wire(wire);
  }

  BytesPerSecond direct_capacity(const RankWires& own) const {
    BytesPerSecond capacity = 0;
    for (WireId id = own.direct; id < own.direct + own.neighbours; ++id) {
      const Wire& wire = graph_.wires[id];
      if (ranks_[wire.to] == 0) continue;
      capacity +=
          capacity_of(wire.level == Level::sio ? graph_.product.sio : graph_.product.mesh, id);
    }
    return capacity;
  }

  BytesPerSecond switched_capacity(const Peers& peers, const RankWires& own) const {
    const Product& product = graph_.product;
    BytesPerSecond fabric = peers.pod > 0 ? capacity_of(product.pod, own.pod) : 0;
    const BytesPerSecond port = capacity_of(product.port, own.port);
    if (product.port && (peers.port > 0 || fabric > port)) fabric = port;
    // Detours and traffic to the pod leave by the same ports.
    if (peers.detour > 0) fabric = std::max(fabric, capacity_of(product.detour, own.detour));
    return fabric + (peers.pcie > 0 ? capacity_of(product.pcie, own.pcie) : 0);
  }

  /// Takes what the part's NICs can send in each subtree of the lowest tier. What they send from
  /// within any subtree must reach an outsider's NIC in that subtree or leave by its uplinks, so
  /// each tier in turn caps the rates. The result is by subtree of the last tier that has uplinks.
  std::map<int, BytesPerSecond> limited_by_uplinks(std::map<int, BytesPerSecond> rates) const {
    const std::span<const Tier> tiers = switches_.tiers();
    for (int tier = 0; tier < switches_.top(); ++tier) {
      if (tier > 0) {
        std::map<int, BytesPerSecond> merged;
        for (const auto& [below, rate] : rates) merged[tiers[tier - 1].parent[below]] += rate;
        rates = std::move(merged);
      }
      // Uplinks are sized in NICs, so their line rate is as far above their bandwidth as a NIC's.
      const LinkModel& nic = graph_.product.network.nic;
      const BytesPerSecond uplinks =
          tiers[tier].upward_bandwidth() * (nic.capacity() / nic.bandwidth);
      for (auto& [subtree, rate] : rates) {
        const double fraction = surviving_.of_uplinks(tier, subtree);
        if (!tiers[tier].can_block && fraction == 1) continue;
        rate = std::min(rate, fraction * uplinks + subtrees_[tier][subtree] * fastest_nic_);
      }
    }
    return rates;
  }

  // It is sized in NPUs, so its line rate is as far above its bandwidth as theirs.
  BytesPerSecond pod_uplink() const {
    const Product& product = graph_.product;
    return switched_capacity({.pod = 1}, {}) * product.npus_per_server *
           product.pod_switches.servers_per_switch / product.pod_switches.oversubscription;
  }
  std::size_t column(const Place& place) const {
    return static_cast<std::size_t>(place.server) * graph_.island_size + graph_.position(place);
  }

  void count(std::span<const Rank> ranks, int change) {
    for (const Rank rank : ranks) {
      const Place& place = graph_.places[rank];
      for (int* tally :
           {&total_, &ranks_[rank], &cards_[place.card], &islands_[place.island],
            &servers_[place.server], &pods_[place.pod], &pod_switches_[place.pod_switch]}) {
        *tally += change;
      }
      for (int tier = 0; tier < switches_.top(); ++tier) {
        subtrees_[tier][switches_.subtree_of(rank, tier)] += change;
      }
      if (!columns_.empty()) columns_[column(place)] += change;
    }
  }

  const Cluster::Graph& graph_;
  const SurvivingFractions& surviving_;
  const SwitchFabric& switches_;
  int total_ = 0;
  std::vector<int> ranks_, cards_, islands_, servers_, pods_, pod_switches_;
  BytesPerSecond fastest_nic_ = graph_.product.network.nic.capacity();
  /// By tier and subtree.
  std::vector<std::vector<int>> subtrees_;
  /// A column is the NPUs of a server that have the same position in their islands. Empty unless
  /// PCIe joins only those.
  std::vector<int> columns_;
};

/// For each rank, the first of the members that it reaches over direct links without a fault.
std::vector<Rank> healthy_components(const Cluster& cluster, std::span<const Rank> members,
                                     const SurvivingFractions& surviving) {
  constexpr Rank unvisited = -1;
  // Only members pass data on, so the others start as components of their own.
  std::vector<Rank> first_of(cluster.ranks());
  std::iota(first_of.begin(), first_of.end(), 0);
  for (const Rank rank : members) first_of[rank] = unvisited;
  for (const Rank first : members) {
    for (std::vector<Rank> reached{first}; !reached.empty();) {
      const Rank rank = reached.back();
      reached.pop_back();
      if (first_of[rank] != unvisited) continue;
      first_of[rank] = first;
      const RankWires& own = cluster.graph().rank_wires[rank];
      for (WireId wire = own.direct; wire < own.direct + own.neighbours; ++wire) {
        if (surviving.of_wire(wire) == 1) reached.push_back(cluster.wire(wire).to);
      }
    }
  }
  return first_of;
}

}  // namespace

std::vector<Partition> partitions_of(const Cluster& cluster, std::span<const Rank> members) {
  const SurvivingFractions surviving(cluster);
  CapacityFinder finder(cluster, members, surviving);
  std::vector<Partition> partitions;
  const auto divide = [&](auto label_of) {
    Partition partition;
    std::vector<std::vector<Rank>> parts;
    std::vector<int> part_of_label(cluster.ranks(), -1);
    for (const Rank rank : members) {
      int& part = part_of_label[label_of(rank)];
      if (part < 0) {
        part = static_cast<int>(parts.size());
        parts.emplace_back();
      }
      parts[part].push_back(rank);
      partition.part_of.push_back(part);
    }
    if (parts.size() < 2) return;
    if (!partitions.empty() && partitions.back().part_of == partition.part_of) return;
    for (const auto& part : parts) partition.capacity.push_back(finder.capacity_of(part));
    partitions.push_back(std::move(partition));
  };

  divide([](Rank rank) { return rank; });
  if (surviving.has_faulty_wires()) {
    const std::vector<Rank> components = healthy_components(cluster, members, surviving);
    divide([&](Rank rank) { return components[rank]; });
  }
  for (const auto unit : {&Place::card, &Place::island, &Place::server, &Place::pod}) {
    divide([&](Rank rank) { return cluster.place(rank).*unit; });
  }
  if (cluster.has_pod_uplinks()) divide([&](Rank rank) { return cluster.place(rank).pod_switch; });
  const SwitchFabric& switches = cluster.switch_fabric();
  for (int tier = 0; tier < switches.top(); ++tier) {
    if (!switches.tiers()[tier].can_block && !surviving.has_faulty_uplinks()) continue;
    divide([&](Rank rank) { return switches.subtree_of(rank, tier); });
  }
  return partitions;
}

}  // namespace plait
