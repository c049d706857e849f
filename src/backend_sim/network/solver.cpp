#include "backend_sim/network/solver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>

#include <filesystem>
#include <mutex>

#include "backend_sim/network/installed_file.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// SimGrid's solver keeps global state.
std::mutex solver_mutex;

SolveFunction* open_solver_module() {
  const std::filesystem::path file = find_installed_file("libplait_simgrid.so");
  // SimGrid exports its own MPI_* functions, which must not come before the program's.
  void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* function = module != nullptr ? dlsym(module, "plait_simgrid_solve") : nullptr;
  if (function == nullptr) throw Error(fmt::format("cannot load SimGrid: {}", dlerror()));
  // A forked child must not inherit the lock from a thread that it does not have.
  const auto unlock = [] { solver_mutex.unlock(); };
  pthread_atfork([] { solver_mutex.lock(); }, unlock, unlock);
  return reinterpret_cast<SolveFunction*>(function);
}

SolveFunction* solve_function() {
  static SolveFunction* const function = open_solver_module();
  return function;
}

}  // namespace

void load_solver() { solve_function(); }

void solve(const SharingProblem& problem, std::span<double> rates, SolverPath path) {
  SolveFunction* const function = solve_function();
  const std::scoped_lock lock(solver_mutex);
  function(problem, rates, path);
}

}  // namespace plait::sim
