#pragma once

#include "core/algorithms/algorithm.hpp"

namespace plait {

/// The algorithm `grid`, with the data cut into at least so many chunks.
Algorithm grid(int chunks);

}  // namespace plait
