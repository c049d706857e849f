// The cluster as flows see it: which resources a transfer uses, and which fault will stop it.
#pragma once

#include <memory>
#include <vector>

#include "backend_sim/network/solver.hpp"
#include "backend_sim/network/symmetry_classes.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

/// Resources are numbered as the cluster's wires, followed by each device's memory.
class ResourceMap {
 public:
  /// `symmetry` is null if every device is simulated.
  ResourceMap(Cluster cluster, std::shared_ptr<const SymmetryClasses> symmetry);

  const Cluster& cluster() const { return cluster_; }
  std::vector<double> capacities() const;
  /// The resource that accounts for a wire's traffic: under symmetry, that of its representative.
  int of_wire(WireId wire) const {
    return symmetry_ ? symmetry_->wires[wire].representative : wire;
  }

  struct Access {
    bool reduces = false;
    bool unaligned = false;
    Detour detour = Detour::none;
  };
  struct Usage {
    std::span<const Use> uses;
    /// The transfer is split equally over so many paths. One flow, as long as one part, stands for
    /// all the parts.
    int paths = 1;
  };
  /// What a transfer uses that `device` runs, from the memory of one device to that of another or
  /// the same. The result is valid until the next call.
  Usage uses(Rank device, Rank from, Rank to, Access access);

  bool has_outages() const { return !device_outages_.empty(); }
  /// The first fault to bring down the device, or anything between it and the peer; or null.
  /// For a local task, the peer is the device itself.
  const Fault* outage(Rank device, Rank peer, Detour detour = Detour::none);

 private:
  /// Fills `route_`, and returns the number of paths in it.
  int find_route(Rank from, Rank to, Detour detour);
  void add_use(int resource, float weight);

  Cluster cluster_;
  std::shared_ptr<const SymmetryClasses> symmetry_;
  int wires_;
  bool memory_is_shared_;
  /// How many passes through memory take as long as one byte of an unaligned reduction.
  int unaligned_reduction_passes_;
  /// Empty if nothing ever goes down.
  std::vector<const Fault*> wire_outages_;
  std::vector<const Fault*> device_outages_;
  Route route_;
  std::vector<Use> uses_;
};

}  // namespace plait::sim
