// Ranks that topology and schedule make equivalent, so that one of each kind stands for the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "plait/types.hpp"

namespace plait::sim {

struct Folding {
  /// A set of devices, or of wires, that do the same at the same times.
  struct Kind {
    /// The member that stands for all.
    std::int32_t leader = 0;
    std::int32_t size = 1;
  };

  /// For each rank of the cluster, and for each wire.
  std::vector<Kind> devices;
  std::vector<Kind> wires;
};

}  // namespace plait::sim
