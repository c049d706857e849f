#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// `hccl-barrier-mesh`: the vendor's mesh within one A2 server.
Algorithm barrier_mesh();

}  // namespace plait
