// A cluster of NPUs: where each rank sits, and which wires a transfer crosses.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/topology/product.hpp"
#include "plait/link.hpp"

namespace plait {

inline constexpr int most_ranks = 262'144;
/// In NPUs.
inline constexpr int largest_server = 2048;

/// Where a rank is plugged in. Pods and servers may bear any numbers: equal ones mean the same.
struct Seat {
  /// Ignored where the product has no super-pods.
  int pod = 0;
  /// Over the whole cluster.
  int server = 0;
  /// The physical device id within the server.
  int device = 0;
};

/// All but the device are numbered over the cluster from 0, in order of their first ranks.
struct Place {
  /// The super-pod. Where the product has none, each server is its own.
  int pod = 0;
  int server = 0;
  /// An island is the ranks that a server's fast local fabric joins: an HCCS or UB mesh, or all
  /// dies on A3's first-level switches.
  int island = 0;
  /// The physical device id within the server.
  int device = 0;
  int card = 0;
  /// The switch, leaf or rail, that its NIC is plugged into.
  int leaf = 0;
};

/// From near to far: how two ranks are joined, and what a wire is part of.
enum class Level : std::uint8_t {
  sio,      ///< The link between two dies of a card.
  mesh,     ///< The link between two NPUs of an island.
  port,     ///< An NPU's port on its island's switch.
  pcie,     ///< An NPU's way to the other islands of its server.
  pod,      ///< An NPU's way to the other servers of its pod.
  network,  ///< An NPU's NIC.
  spine,    ///< A leaf's uplink.
};

std::string_view name(Level level);

/// One direction of something that transfers share: a mesh link, a port, a NIC or an uplink.
using WireId = std::int32_t;

/// The wires that a transfer crosses, in order. There are at most four.
using Route = std::vector<WireId>;

inline constexpr Rank a_switch = -1;

struct Wire {
  Level level = Level::mesh;
  LinkKind kind = LinkKind::hccs;
  /// The ranks whose traffic alone enters and leaves by it, or a_switch.
  Rank from = a_switch;
  Rank to = a_switch;
  /// When healthy.
  BytesPerSecond bandwidth = 0;
};

inline constexpr Seconds never = std::numeric_limits<Seconds>::infinity();

struct Fault {
  enum class Part : std::uint8_t {
    link,  ///< The direct link between `rank` and `peer`.
    nic,
    port,  ///< The rank's port on switched HCCS or UB, or else on PCIe.
    npu,
  };

  Part part = Part::link;
  Rank rank = 0;
  Rank peer = 0;
  /// Above 0 and at most 1, in both directions and from the start. Not for an NPU.
  double bandwidth_factor = 1;
  /// From then on the part does nothing.
  Seconds down_at = never;
  /// For an NPU: how long after the others it starts.
  Seconds late_by = 0;
};

/// The part, as "link 0-1", "nic 9" or "npu 3".
std::string describe(const Fault& fault);

/// Immutable, cheap to copy, and safe to share between threads. Lookups take constant time.
class Cluster {
 public:
  /// A seat for each rank. Throws InputError if they do not fit the product.
  Cluster(Product product, std::span<const Seat> seats);
  /// Full servers, which fill one pod after another.
  explicit Cluster(const Product& product, int servers = 1);

  const Product& product() const;
  int ranks() const;
  int cards() const;
  int islands() const;
  int servers() const;
  int pods() const;
  int leaves() const;
  /// Of each leaf: several under ECMP, and none if they cannot be a bottleneck.
  int uplinks() const;
  const Place& place(Rank rank) const;

  /// Between two different ranks. It is `spine` only where uplinks can be a bottleneck.
  Level level(Rank a, Rank b) const;
  /// Between two different ranks. It never reflects faults.
  Link link(Rank a, Rank b) const;
  /// Replaces the contents of `route`, which the caller keeps to spare allocations.
  void route(Rank from, Rank to, Route& route) const;

  int wires() const;
  const Wire& wire(WireId wire) const;
  /// When healthy.
  BytesPerSecond bandwidth(WireId wire) const;
  /// As "hccs 0->1" or "nic 9 out".
  std::string describe(WireId wire) const;

  std::span<const Fault> faults() const;
  /// The same hardware with these faults alone. Throws InputError for a part that it lacks.
  Cluster with_faults(std::vector<Fault> faults) const;
  Cluster healthy() const;
  /// The same seats and faults with other figures.
  Cluster with_product(Product product) const;
  /// The wires that a fault slows or cuts, in both directions. An NPU's fault has none.
  std::vector<WireId> wires_of(const Fault& fault) const;
  /// Slowed by its lowest bandwidth_factor, whatever its down_at.
  BytesPerSecond degraded_bandwidth(WireId wire) const;
  BytesPerSecond degraded_bandwidth(Rank from, Rank to) const;

  /// For this folder's own use.
  struct Graph;
  const Graph& graph() const { return *graph_; }

 private:
  struct Damage;

  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const Damage> damage_;
};

/// Seats for the first `npus[s]` devices of each server s. Servers fill one pod after another.
std::vector<Seat> seats_in_order(const Product& product, std::span<const int> npus);

}  // namespace plait
