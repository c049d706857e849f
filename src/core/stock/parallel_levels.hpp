// HCCL's parallel executor for the 950, which keeps the mesh and the switch busy at once.
#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

Algorithm parallel_levels();

}  // namespace plait
