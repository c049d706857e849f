// What a simulation is expected to cost the machine that runs it.
#pragma once

#include <algorithm>

#include "plait/types.hpp"

namespace plait {

struct HostUsage {
  Seconds processor = 0;
  /// In bytes. A request can exceed any integer.
  double memory = 0;

  /// Adds a simulation that follows this one.
  void then(const HostUsage& next) {
    processor += next.processor;
    memory = std::max(memory, next.memory);
  }
};

}  // namespace plait
