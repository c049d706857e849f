// The cluster as flows see it: which resources a transfer uses.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend_sim/network/bundle.hpp"
#include "backend_sim/network/flow_network.hpp"
#include "backend_sim/network/wire_time.hpp"
#include "core/topology/network/surviving_routes.hpp"

namespace plait::sim {

/// A wire or a device's memory becomes a resource of the network when a flow first uses it, so a
/// small job costs little on a large cluster.
class ResourceMap {
 public:
  /// `classes` is null if every resource is simulated.
  ResourceMap(Cluster cluster, std::shared_ptr<const ResourceClasses> classes);

  const Cluster& cluster() const { return routes_.cluster(); }
  SurvivingRoutes& routes() { return routes_; }
  /// As SurvivingRoutes::move_to.
  bool move_to(Seconds time);
  /// No more than this will be added to the network.
  std::size_t most_resources() const;
  /// The cluster's wire whose traffic a resource carries, if it is one.
  std::optional<WireId> wire_of(int resource) const;
  /// For each wire that has carried anything, in ascending order, from a time for each resource.
  std::vector<WireTime> by_wire(std::span<const Seconds> times) const;

  struct Access {
    /// The data goes from the peer to the device.
    bool reads = false;
    bool reduces = false;
    bool unaligned = false;
    Detour detour = Detour::none;
    Bytes length = 0;

    bool operator==(const Access&) const = default;
  };
  struct Usage {
    std::span<const Use> uses;
    /// The transfer is split equally over so many paths. One flow, as long as one part, stands for
    /// all the parts.
    int paths = 1;
  };
  /// Each result is valid until the next call. The network must always be the same.
  Usage uses(FlowNetwork& network, DevicePair pair, const Access& access);
  /// The bundle must outlive this map.
  Usage uses(FlowNetwork& network, const Bundle& bundle, Access access);

 private:
  struct KnownUsage {
    Access access;
    std::vector<Use> uses;
    int paths = 1;
  };

  Usage uses_of_all(FlowNetwork& network, std::span<const DevicePair> pairs, const Access& access);
  void add_use(FlowNetwork& network, int part, int passes);

  SurvivingRoutes routes_;
  std::shared_ptr<const ResourceClasses> classes_;
  int devices_;
  BytesPerSecond memory_bandwidth_;
  /// How many passes through memory take as long as one byte of an unaligned reduction.
  int unaligned_reduction_passes_;

  /// A *part* is a device's memory or, numbered after those, a wire. These give each part's
  /// resource or -1, and each resource's part.
  std::vector<std::int32_t> resource_of_part_;
  std::vector<std::int32_t> part_of_resource_;
  std::unordered_map<const Bundle*, std::vector<KnownUsage>> known_;

  Route route_;
  std::vector<Use> uses_;
  /// For each resource, where `uses_` had it last.
  std::vector<std::uint32_t> places_;
};

}  // namespace plait::sim
