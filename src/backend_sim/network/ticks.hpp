// The resolution of simulated time.
#pragma once

#include <cmath>

#include "plait/types.hpp"

namespace plait::sim {

/// Rounds a duration up to ticks of a fifth of a femtosecond. A double holds any sum of ticks below
/// two seconds exactly, so the same work takes the same time whenever it starts, and in whatever
/// order its parts are added up.
inline Seconds whole_ticks(Seconds duration) {
  constexpr double ticks_per_second = 0x1p52;
  // Adding 0.99 in place of ceil keeps a whole number that a rounding error has left just too high.
  return std::floor(duration * ticks_per_second + 0.99) / ticks_per_second;
}

}  // namespace plait::sim
