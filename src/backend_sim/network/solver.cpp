#include "backend_sim/network/solver.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <pthread.h>

#include <climits>
#include <filesystem>
#include <mutex>
#include <string>

#include "plait/error.hpp"

namespace plait::sim {
namespace {

constexpr const char* solver_module = "libplait_simgrid.so";

std::mutex solver_mutex;

/// The folder of the library or program that holds this code.
std::filesystem::path folder_of_this_code() {
  Dl_info info{};
  void* map = nullptr;
  dladdr1(&solver_mutex, &info, &map, RTLD_DL_LINKMAP);
  // The loader remembers where it found a library, even if the working directory has changed.
  std::string origin(PATH_MAX, '\0');
  if (map != nullptr && *static_cast<link_map*>(map)->l_name != '\0' &&
      dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0) {
    return origin.c_str();
  }
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

SolveFunction* open_solver_module() {
  const std::filesystem::path folder = folder_of_this_code();
  for (const char* relative : {".", "../lib", "lib"}) {
    const std::filesystem::path file = folder / relative / solver_module;
    if (!std::filesystem::exists(file)) continue;
    // SimGrid exports its own MPI_* functions, which must not come before the program's.
    void* module = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void* function = module != nullptr ? dlsym(module, "plait_simgrid_solve") : nullptr;
    if (function == nullptr) throw Error(fmt::format("cannot load SimGrid: {}", dlerror()));
    // A child must not inherit the lock from a thread that it does not have.
    const auto unlock = [] { solver_mutex.unlock(); };
    pthread_atfork([] { solver_mutex.lock(); }, unlock, unlock);
    return reinterpret_cast<SolveFunction*>(function);
  }
  throw Error(fmt::format("cannot find {} in {} or in the lib folder beside it: reinstall Plait",
                          solver_module, folder.string()));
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
