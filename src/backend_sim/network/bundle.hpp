// What the network needs to know when one simulated rank stands for a class of them.
// shortcuts/lockstep.hpp computes it.
#pragma once

#include <cstdint>
#include <vector>

#include "plait/types.hpp"

namespace plait::sim {

/// A device that runs a task, and the task's peer. For a local task, that is the device itself.
struct DevicePair {
  Rank device = 0;
  Rank peer = 0;
};

/// Transfers that start together and run at one rate, so that one flow stands for them all. That
/// flow counts on each resource as often as they do together.
struct Bundle {
  /// Those that use no representative of the ResourceClasses may be left out.
  std::vector<DevicePair> pairs;
  /// The one whose link has the longest latency.
  DevicePair slowest;
};

/// Wires, or memories, that have the same capacity and carry the same bundles equally often are
/// always equally full. One of each such class represents it, and the others are left out.
struct ResourceClasses {
  /// The representative of each wire of the cluster, and of each device's memory.
  std::vector<std::int32_t> wires;
  std::vector<std::int32_t> devices;
};

}  // namespace plait::sim
