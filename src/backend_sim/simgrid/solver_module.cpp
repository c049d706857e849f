#include "backend_sim/simgrid/solver_paths.hpp"

using plait::sim::SharingProblem;
using plait::sim::SolverPath;

extern "C" [[gnu::visibility("default")]] void plait_simgrid_solve(
    const SharingProblem& problem, std::span<double> rates, [[maybe_unused]] SolverPath path) {
#if PLAIT_SIMGRID_IS_3_32
  if (path == SolverPath::fastest) return plait::sim::solve_directly(problem, rates);
#endif
  plait::sim::solve_on_platform(problem, rates);
}
