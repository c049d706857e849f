#include "core/topology/cuts.hpp"

#include <algorithm>
#include <array>
#include <boost/range/iterator_range_core.hpp>
#include <map>

#include "core/topology/graph.hpp"

namespace plait {
namespace {

/// The members that are outside one part, counted wherever they sit.
class Outsiders {
 public:
  Outsiders(const Cluster& cluster, std::span<const Rank> members)
      : graph_(cluster.graph()),
        ranks_(cluster.ranks()),
        cards_(cluster.cards()),
        islands_(cluster.islands()),
        servers_(cluster.servers()),
        pods_(cluster.pods()),
        leaves_(cluster.leaves()) {
    if (graph_.product.pcie && graph_.product.pcie_pairs == PciePairs::matching) {
      columns_.resize(static_cast<std::size_t>(cluster.servers()) * graph_.island_size);
    }
    count(members, +1);
  }

  BytesPerSecond capacity_of(std::span<const Rank> part) {
    count(part, -1);
    BytesPerSecond capacity = 0;
    std::map<int, BytesPerSecond> nics_by_leaf;
    for (const Rank rank : part) {
      const Place& place = graph_.places[rank];
      const Peers peers = peers_of(place);
      capacity += direct_capacity(rank) + switched_capacity(peers);
      if (peers.network > 0) nics_by_leaf[place.leaf] += nic();
    }
    for (const auto& [leaf, nics] : nics_by_leaf) {
      const BytesPerSecond beyond =
          graph_.uplinks * graph_.uplink_bandwidth + leaves_[leaf] * nic();
      capacity += graph_.uplinks == 0 ? nics : std::min(nics, beyond);
    }
    count(part, +1);
    return capacity;
  }

 private:
  /// How many outsiders an NPU reaches through each kind of switch. This mirrors Cluster::level.
  struct Peers {
    int port = 0;
    int pcie = 0;
    int pod = 0;
    int network = 0;
  };

  Peers peers_of(const Place& place) const {
    const Product& product = graph_.product;
    const int in_island = islands_[place.island];
    Peers peers;
    if (product.port) peers.port = in_island - cards_[place.card];
    if (product.pcie) peers.pcie = servers_[place.server] - in_island;
    // The NPU is in the part, so no outsider of its column is in its island.
    if (!columns_.empty()) peers.pcie = columns_[column(place)];
    if (product.pod) peers.pod = pods_[place.pod] - in_island - peers.pcie;
    peers.network = total_ - in_island - peers.pcie - peers.pod;
    return peers;
  }

  BytesPerSecond direct_capacity(Rank rank) const {
    const auto edges = out_edges(static_cast<unsigned>(rank), graph_.adjacency);
    BytesPerSecond capacity = 0;
    for (const auto edge : boost::make_iterator_range(edges)) {
      const Wire& wire = graph_.wires[graph_.adjacency[edge].wire];
      if (wire.to != a_switch && ranks_[wire.to] > 0) capacity += wire.bandwidth;
    }
    return capacity;
  }

  BytesPerSecond switched_capacity(const Peers& peers) const {
    const Product& product = graph_.product;
    BytesPerSecond fabric = peers.pod > 0 ? product.pod.bandwidth : 0;
    if (product.port && (peers.port > 0 || fabric > product.port.bandwidth))
      fabric = product.port.bandwidth;
    return fabric + (peers.pcie > 0 ? product.pcie.bandwidth : 0);
  }

  BytesPerSecond nic() const { return graph_.product.network.nic.bandwidth; }
  std::size_t column(const Place& place) const {
    return static_cast<std::size_t>(place.server) * graph_.island_size + graph_.position(place);
  }

  void count(std::span<const Rank> ranks, int change) {
    for (const Rank rank : ranks) {
      const Place& place = graph_.places[rank];
      for (int* tally : {&total_, &ranks_[rank], &cards_[place.card], &islands_[place.island],
                         &servers_[place.server], &pods_[place.pod], &leaves_[place.leaf]}) {
        *tally += change;
      }
      if (!columns_.empty()) columns_[column(place)] += change;
    }
  }

  const Cluster::Graph& graph_;
  int total_ = 0;
  std::vector<int> ranks_, cards_, islands_, servers_, pods_, leaves_;
  /// By server and position, where only matching positions share PCIe.
  std::vector<int> columns_;
};

}  // namespace

std::vector<Partition> partitions_of(const Cluster& cluster, std::span<const Rank> members) {
  Outsiders outsiders(cluster, members);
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
    for (const auto& part : parts) partition.capacity.push_back(outsiders.capacity_of(part));
    partitions.push_back(std::move(partition));
  };

  divide([](Rank rank) { return rank; });
  for (const auto seam :
       {&Place::card, &Place::island, &Place::server, &Place::pod, &Place::leaf}) {
    if (seam == &Place::leaf && cluster.graph().uplinks == 0) continue;
    divide([&](Rank rank) { return cluster.place(rank).*seam; });
  }
  return partitions;
}

}  // namespace plait
