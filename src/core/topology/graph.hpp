// The inside of a Cluster: its wires, and the tables that find a rank's wires in constant time.
#pragma once

#include <optional>
#include <vector>

#include "core/topology/cluster.hpp"
#include "core/topology/network/switch_fabric.hpp"

namespace plait {

inline constexpr WireId no_wire = -1;

/// A rank's outgoing wires. Where the other end is a switch, the incoming wire has the next id.
struct RankWires {
  /// Its neighbours are the other ranks of its mesh or, without a mesh, of its card. The wires to
  /// them have consecutive ids from `direct` on, in the order of rank.
  WireId direct = no_wire;
  int neighbours = 0;
  /// How many of its neighbours have a lower rank.
  int slot = 0;
  WireId port = no_wire;
  WireId pcie = no_wire;
  WireId pod = no_wire;
  /// If its ports have wires of their own, these follow each other.
  WireId nic = no_wire;
  WireId detour = no_wire;
};

struct Cluster::Graph {
  Graph(Product described, std::span<const Seat> seats);

  /// An NPU's position in its island.
  int position(const Place& place) const { return place.device % island_size; }

  Product product;
  int island_size = 1;
  std::vector<Place> places;
  /// In ascending order.
  std::vector<std::vector<Rank>> ranks_of_server;
  int cards = 0;
  int islands = 0;
  int servers = 0;
  int pods = 0;
  int leaves = 0;
  int blocks = 0;
  int pod_switches = 0;

  std::vector<Wire> wires;
  std::vector<RankWires> rank_wires;
  /// Each first-level switch of a super-pod has an outgoing and an incoming wire, from this one on.
  /// There are none unless they can be a bottleneck.
  WireId pod_uplinks = no_wire;
  /// Always set once the constructor has returned. Its wires come last, so it is built last.
  std::optional<SwitchFabric> switches;
};

}  // namespace plait
