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
/// The most NPUs that a server may have.
inline constexpr int largest_server = 2048;

/// Where a rank is plugged in, as the user gives it. Pods and servers may have any numbers: ranks
/// with equal numbers share that pod or server.
struct Seat {
  /// Ignored where the product has no super-pods.
  int pod = 0;
  /// Unique in the whole cluster, not just in the pod.
  int server = 0;
  /// The physical device id within the server.
  int device = 0;
};

/// Where a rank is, as the cluster numbers it. Every field but the device counts from 0 over the
/// whole cluster, in the order in which the ranks first name each unit.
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
  /// The leaf or rail switch that its NIC is plugged into. To learn which uplinks ranks share, ask
  /// the SwitchFabric.
  int leaf = 0;
  /// The leaves that share spines with that one.
  int block = 0;
  /// The switch of the super-pod's first level that its server is plugged into.
  int pod_switch = 0;
};

/// From near to far: how two ranks are joined, and what a wire is part of.
enum class Level : std::uint8_t {
  sio,      ///< The link between two dies of a card.
  mesh,     ///< The link between two NPUs of an island.
  port,     ///< An NPU's port on its island's switch.
  pcie,     ///< An NPU's link to the other islands of its server.
  pod,      ///< An NPU's link to the other servers of its pod, or an uplink within the pod.
  network,  ///< An NPU's NIC.
  spine,    ///< An uplink from one tier of switches to the next.
};

std::string_view name(Level level);

/// One direction of something that transfers share: a mesh link, a port, a NIC or an uplink.
using WireId = std::int32_t;

/// The wires that a transfer crosses, in order.
using Route = std::vector<WireId>;

/// How much of a transfer between two NPUs of a mesh goes through the switch, and not over their
/// link.
enum class Detour : std::uint8_t { none, half, all };

/// Stands for the end of a wire that is no NPU.
inline constexpr Rank a_switch = -1;

struct Wire {
  Level level = Level::mesh;
  LinkKind kind = LinkKind::hccs;
  /// If all its traffic comes from one rank, that rank, and otherwise a_switch. `to` says the same
  /// of where its traffic goes.
  Rank from = a_switch;
  Rank to = a_switch;
  /// Without faults.
  BytesPerSecond bandwidth = 0;

  bool is_uplink() const { return from == a_switch && to == a_switch; }
};

inline constexpr Seconds never = std::numeric_limits<Seconds>::infinity();

struct Fault {
  enum class Part : std::uint8_t {
    link,  ///< The direct link between `rank` and `peer`.
    nic,
    port,  ///< The rank's port on switched HCCS or UB, or else on PCIe.
    npu,
    server,  ///< All NICs of the server `number`.
    uplink,  ///< The uplink `uplink` of the leaf `number`.
    spine,   ///< All links of the spine `number`.
  };

  Part part = Part::link;
  Rank rank = 0;
  Rank peer = 0;
  /// The fraction of its bandwidth that the part keeps, in both directions and from time 0. It is
  /// above 0 and at most 1, and must be 1 for an NPU.
  double bandwidth_factor = 1;
  /// The time from which the part carries or computes nothing.
  Seconds down_at = never;
  /// For an NPU: how long after the others it starts.
  Seconds late_by = 0;
  int number = 0;
  int uplink = 0;
  /// For an NPU: the fraction of its speed that it keeps in a replay's compute.
  double compute_factor = 1;

  /// Whether `rank` names the part.
  bool is_of_a_rank() const { return part < Part::server; }
  /// Whether traffic takes other paths once the part is down.
  bool is_rerouted() const { return part > Part::server; }
  /// Whether the part goes down in a way that may stop a job or change its pace midway. That is any
  /// way but for a part that traffic goes round from the start.
  bool interrupts() const { return down_at != never && (!is_rerouted() || down_at > 0); }
};

/// The key that names the part in a topology.
std::string_view name(Fault::Part part);
/// The part, as "link 0-1", "nic 9" or "uplink 0 of leaf 2".
std::string describe(const Fault& fault);

class SwitchFabric;

/// The length of a transfer that uses every queue pair.
inline constexpr Bytes any_length = std::numeric_limits<Bytes>::max();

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
  int blocks() const;
  /// Whether an uplink, of the network or of a super-pod, can be a bottleneck while it is healthy.
  bool has_narrow_uplinks() const;
  /// Whether super-pods have such uplinks.
  bool has_pod_uplinks() const;
  const Place& place(Rank rank) const;
  /// The switches and uplinks between the NICs.
  const SwitchFabric& switch_fabric() const;

  /// How two different ranks are joined. It is `spine` only if their route crosses uplinks that can
  /// be a bottleneck, or that add latency.
  Level level(Rank a, Rank b) const;
  /// The link between two different ranks, as it is without faults.
  Link link(Rank a, Rank b) const;
  /// The route of a short transfer, as it is without faults: SurvivingRoutes knows those. It
  /// overwrites `route`, so that a caller who reuses one vector causes no allocations.
  void route(Rank from, Rank to, Route& route) const;
  /// A detour, if the ranks have that way, or queue pairs may split a transfer. The route then
  /// lists the wires of several paths, which carry equal parts of the data. Returns their number.
  int route(Rank from, Rank to, Route& route, Detour detour, Bytes length = any_length) const;
  /// Its bandwidth is that of the slower of a detour's paths.
  Link link(Rank a, Rank b, Detour detour) const;

  int wires() const;
  const Wire& wire(WireId wire) const;
  /// Without faults.
  BytesPerSecond bandwidth(WireId wire) const;
  /// As "hccs 0->1" or "nic 9 out".
  std::string describe(WireId wire) const;

  std::span<const Fault> faults() const;
  /// The same hardware with these faults in place of its own. Throws InputError for a part that it
  /// lacks.
  Cluster with_faults(std::vector<Fault> faults) const;
  Cluster healthy() const;
  /// The same seats and faults, with another product's parameters.
  Cluster with_product(Product product) const;
  /// The wires that a fault slows or cuts, in both directions. A fault of an NPU has none, nor has
  /// one that is rerouted.
  std::vector<WireId> wires_of(const Fault& fault) const;
  /// The bandwidth times the lowest bandwidth_factor of the wire's faults. It ignores down_at.
  BytesPerSecond degraded_bandwidth(WireId wire) const;
  /// The link's bandwidth, or that of the slowest wire on its route if a fault makes that less.
  BytesPerSecond degraded_bandwidth(Rank from, Rank to) const;

  /// The tables behind this class. Only src/core/topology may use them.
  struct Graph;
  const Graph& graph() const { return *graph_; }

 private:
  struct FaultTable;

  bool can_detour(Rank a, Rank b) const;

  std::shared_ptr<const Graph> graph_;
  std::shared_ptr<const FaultTable> fault_table_;
};

/// Seats for the first `npus[s]` devices of each server s. Servers fill one pod after another.
std::vector<Seat> seats_in_order(const Product& product, std::span<const int> npus);

}  // namespace plait
