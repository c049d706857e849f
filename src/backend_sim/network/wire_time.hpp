#pragma once

#include "core/topology/cluster.hpp"

namespace plait::sim {

/// How long the bytes that a wire has carried take at its full bandwidth.
struct WireTime {
  WireId wire = 0;
  Seconds busy = 0;
};

}  // namespace plait::sim
