// What a simulation is expected to cost the machine that runs it.
#pragma once

#include <algorithm>

#include "plait/types.hpp"

namespace plait {

/// In bytes, for messages about `HostUsage::memory`.
inline constexpr double gibibyte = 1 << 30;

struct HostUsage {
  /// On one core of a laptop.
  Seconds processor = 0;
  /// The peak, in bytes. It is no integer, because an absurd request could overflow one.
  double memory = 0;
  /// Over all ranks and iterations, before shortcuts.
  double tasks = 0;

  /// Adds a simulation that follows this one.
  void then(const HostUsage& next) {
    processor += next.processor;
    tasks += next.tasks;
    memory = std::max(memory, next.memory);
  }
};

}  // namespace plait
