// What a simulation is expected to cost the machine that runs it.
#pragma once

#include "plait/types.hpp"

namespace plait {

struct Cost {
  Seconds processor = 0;
  /// In bytes. A request can exceed any integer.
  double memory = 0;

  Cost& operator+=(const Cost& more) {
    processor += more.processor;
    memory += more.memory;
    return *this;
  }
};

}  // namespace plait
