// SimGrid's solver scans every resource once for each distinct rate. So a large problem reaches it
// in bands: the few resources that are the next to fill, with the flows that they may hold back.
#pragma once

#include <cstddef>
#include <span>

#include "backend_sim/network/solver.hpp"

namespace plait::sim {

/// Gives the rates that `solve` does, posing at most `band` resources at a time.
void solve_in_bands(const SharingProblem& problem, std::span<double> rates, std::size_t band = 48);

}  // namespace plait::sim
