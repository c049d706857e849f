// A cluster of NPUs: where each rank sits, and which wires a transfer crosses.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/topology/product.hpp"
#include "plait/link.hpp"

namespace plait {

struct Place {
  /// The super-pod. Where the product has none, each server is its own.
  int pod = 0;
  int server = 0;
  /// Numbered over the cluster. An island is the ranks that a server's fast local fabric joins: an
  /// HCCS or UB mesh, or all dies on A3's first-level switches.
  int island = 0;
  /// The physical device id within the server.
  int device = 0;
};

/// One direction of something that transfers share: a mesh link, a port, a NIC or an uplink.
using WireId = std::int32_t;

/// The wires that a transfer crosses, in order.
using Route = std::vector<WireId>;

/// Immutable, and safe to share between threads. Lookups take constant time.
class Cluster {
 public:
  struct Graph;
  explicit Cluster(std::shared_ptr<const Graph> graph);

  const Product& product() const;
  int ranks() const;
  int servers() const;
  const Place& place(Rank rank) const;

  /// Between two different ranks. It never reflects faults.
  Link link(Rank a, Rank b) const;
  /// Replaces the contents of `route`, which the caller keeps to spare allocations.
  void route(Rank from, Rank to, Route& route) const;

  int wires() const;
  /// When healthy.
  BytesPerSecond bandwidth(WireId wire) const;
  /// As "hccs 0->1" or "nic 9 out".
  std::string describe(WireId wire) const;

 private:
  std::shared_ptr<const Graph> graph_;
};

}  // namespace plait
