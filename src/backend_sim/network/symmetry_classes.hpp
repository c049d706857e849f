// The result of symmetry reduction, as the network needs it. shortcuts/symmetry.hpp computes it.
#pragma once

#include <cstdint>
#include <vector>

namespace plait::sim {

/// Divides devices, and wires, into classes whose members do the same at the same times. Only one
/// member of each class has to be simulated.
struct SymmetryClasses {
  struct Class {
    /// The member that is simulated.
    std::int32_t representative = 0;
    std::int32_t size = 1;
  };

  /// The class of each rank of the cluster, and of each wire.
  std::vector<Class> devices;
  std::vector<Class> wires;
};

}  // namespace plait::sim
