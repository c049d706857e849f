// Routes and bandwidths as the faults of a cluster leave them at some time.
//
// Switches route round a dead uplink or spine at once. Under ECMP, only the queue pairs that were
// hashed to a dead path are hashed again. Under balanced routing, the wire that stands for all
// uplinks of a subtree has the bandwidth that these have left.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "core/topology/network/switch_fabric.hpp"

namespace plait {

/// It starts at time 0. A wire's bandwidth never changes, so where balanced routing needs another,
/// this class adds a *degraded wire*. Those are numbered after the cluster's, as routes meet them.
class SurvivingRoutes {
 public:
  explicit SurvivingRoutes(Cluster cluster);

  const Cluster& cluster() const { return cluster_; }
  /// Whether an uplink or a spine goes down after time 0.
  bool changes_with_time() const { return !changes_.empty(); }
  /// The next time at which one does, or `never`.
  Seconds next_change() const { return period_ < changes_.size() ? changes_[period_] : never; }
  /// Moves to any time. Returns true if routes may be different there.
  bool move_to(Seconds time);

  /// As Cluster::route. Between ranks that have no path left, it gives the healthy one.
  int route(Rank from, Rank to, Route& route, Detour detour, Bytes length = any_length);
  BytesPerSecond bandwidth(WireId wire) const;
  /// The cluster's wire that a degraded one replaces. Nothing if it only limits a pair of subtrees.
  std::optional<WireId> original_of(WireId wire) const;
  /// No more degraded wires than this will be added.
  double most_degraded_wires() const;

  /// Whether any part ever goes down.
  bool has_outages() const { return has_outages_; }
  /// The first fault that brings down the device or the peer, or leaves no path between them; or
  /// null. For a local task, the peer is the device itself.
  const Fault* outage(Rank device, Rank peer, Detour detour = Detour::none);
  /// The parts of the network that such a fault has separated, as "no path is left between leaf 0
  /// and leaf 2". It is empty unless the fault is of a server, an uplink or a spine.
  std::string describe_partition(const Fault& fault, Rank device, Rank peer) const;
  /// Two ranks between which the faults of uplinks and spines will leave no path, if there are any.
  std::optional<std::pair<Rank, Rank>> find_partition() const;

 private:
  struct UplinkState {
    double bandwidth_factor = 1;
    /// The first fault that brings it down, or null.
    const Fault* outage = nullptr;
  };
  /// The uplinks of one subtree that have faults, by index.
  using FaultyUplinks = std::map<int, UplinkState>;
  struct DegradedWire {
    BytesPerSecond bandwidth = 0;
    std::optional<WireId> original;
  };

  const FaultyUplinks* faulty_uplinks(int tier, int subtree) const;
  bool meets_faulty_uplinks(Rank from, Rank to) const;
  const Fault* outage_of_path(Rank from, Rank to, int path) const;
  const Fault* outage_of_last_path(Rank from, Rank to) const;
  bool is_down(const Fault* outage) const { return outage != nullptr && outage->down_at <= time_; }
  int surviving_path(Rank from, Rank to, int queue_pair) const;
  double usable_uplinks(int tier, std::initializer_list<int> subtrees) const;
  void append_balanced(const NicPair& nics, Route& route);
  std::optional<WireId> wire_between(int tier, int from, int to);

  Cluster cluster_;
  const SwitchFabric& switches_;
  bool has_outages_ = false;
  std::unordered_map<Rank, const Fault*> device_outages_;
  std::unordered_map<WireId, const Fault*> wire_outages_;
  /// By tier and subtree.
  std::map<std::pair<int, int>, FaultyUplinks> faulty_;
  /// The times after 0 at which uplinks go down, and how many of them have been reached.
  std::vector<Seconds> changes_;
  std::size_t period_ = 0;
  Seconds time_ = 0;

  std::vector<DegradedWire> degraded_;
  /// The results of wire_between, by period and its arguments.
  std::map<std::tuple<std::size_t, int, int, int>, std::optional<WireId>> known_wires_;
  Route route_;
};

}  // namespace plait
