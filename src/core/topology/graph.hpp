// The inside of a Cluster: NPUs and switches joined by wires, and tables that find any wire at
// once.
#pragma once

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <vector>

#include "core/topology/cluster.hpp"

namespace plait {

inline constexpr WireId no_wire = -1;

/// A rank's outgoing wires. Where the other end is a switch, the incoming wire has the next id.
struct Sockets {
  /// The first of its wires to the other ranks of its mesh, or else of its card, in their order.
  WireId direct = no_wire;
  /// Its own place in that order.
  int slot = 0;
  WireId port = no_wire;
  WireId pcie = no_wire;
  WireId pod = no_wire;
  WireId nic = no_wire;
};

struct Cluster::Graph {
  Graph(Product described, std::span<const Seat> seats);

  struct Edge {
    WireId wire = no_wire;
  };
  /// Vertex r is rank r, and the switches follow. Switches that can never be a bottleneck for each
  /// other are one vertex.
  using Adjacency = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Edge,
                                                       boost::no_property, unsigned, unsigned>;

  /// An NPU's position in its island.
  int position(const Place& place) const { return place.device % island_size; }
  WireId uplink(int leaf, int index) const { return first_uplink + 2 * (leaf * uplinks + index); }

  Product product;
  int island_size = 1;
  std::vector<Place> places;
  int cards = 0;
  int islands = 0;
  int servers = 0;
  int pods = 0;
  int leaves = 0;

  Adjacency adjacency;
  std::vector<Wire> wires;
  std::vector<Sockets> sockets;
  /// Of each leaf: none under a non-blocking spine, and one that stands for all unless they are
  /// hashed.
  int uplinks = 0;
  BytesPerSecond uplink_bandwidth = 0;
  WireId first_uplink = no_wire;
};

}  // namespace plait
