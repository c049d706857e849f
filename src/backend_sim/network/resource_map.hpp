// The cluster as flows see it: what a task shares with others, and which fault will stop it.
#pragma once

#include <memory>
#include <vector>

#include "backend_sim/network/solver.hpp"
#include "backend_sim/shortcuts/symmetry.hpp"
#include "core/fabric/device_task.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

/// Resources are numbered as the cluster's wires, followed by each device's memory.
class Resources {
 public:
  Resources(Cluster cluster, std::shared_ptr<const Folding> folding);

  const Cluster& cluster() const { return cluster_; }
  std::vector<double> capacities() const;
  /// The resource that accounts for a wire's traffic.
  int of_wire(WireId wire) const { return folding_ ? folding_->wires[wire].leader : wire; }

  /// What the data of a task on `device` crosses. It is valid until the next call.
  std::span<const Use> uses(Rank device, const DeviceTask& task);

  bool has_outages() const { return !device_outages_.empty(); }
  /// The first fault to bring down the device, or anything between it and the peer; or null.
  const Fault* outage(Rank device, Rank peer);

 private:
  void add_use(int resource, float weight);

  Cluster cluster_;
  std::shared_ptr<const Folding> folding_;
  int wires_;
  bool memory_is_shared_;
  /// Empty if nothing ever goes down.
  std::vector<const Fault*> wire_outages_;
  std::vector<const Fault*> device_outages_;
  Route route_;
  std::vector<Use> uses_;
};

}  // namespace plait::sim
