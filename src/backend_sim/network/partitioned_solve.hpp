// SimGrid's solver scans every resource once for each distinct rate, which is slow if there are
// many of both. So it gets a large problem in parts: each is the few resources that will be full
// next as rates rise, with the flows that cross them.
#pragma once

#include <cstddef>
#include <span>

#include "backend_sim/network/solver.hpp"

namespace plait::sim {

/// Gives the rates that `solve` does, from parts of at most `part` resources.
void solve_in_parts(const SharingProblem& problem, std::span<double> rates, std::size_t part = 48);

}  // namespace plait::sim
