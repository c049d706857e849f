// The two ways into SimGrid's max-min solver, by which the fast simulator gets its rates.
#pragma once

#include <xbt/base.h>
// This needs the macros of base.h.
#include <simgrid/version.h>

#include <span>

#include "backend_sim/network/solver.hpp"

#define PLAIT_SIMGRID_IS_3_32 \
  (SIMGRID_VERSION_MAJOR == 3 && SIMGRID_VERSION_MINOR == 32 && SIMGRID_VERSION_PATCH == 0)

namespace plait::sim {

/// SimGrid's default would let a resource count as full with 0.001% of it left.
inline constexpr double solver_precision = 1e-11;

void solve_on_platform(const SharingProblem& problem, std::span<double> rates);
/// Defined for SimGrid 3.32 alone.
void solve_directly(const SharingProblem& problem, std::span<double> rates);

}  // namespace plait::sim
