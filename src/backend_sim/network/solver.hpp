// The fast simulator's way to SimGrid's max-min solver, which is in a module loaded at run time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace plait::sim {

/// Each byte of a flow takes `weight` bytes of the resource. Weights are whole numbers.
struct Use {
  std::int32_t resource = 0;
  float weight = 1;

  bool operator==(const Use&) const = default;
};

struct SharingProblem {
  struct Flow {
    /// Its highest rate.
    double limit = 0;
    /// Its uses end here, and begin where those of the flow before it end. It has at least one.
    std::uint64_t uses_end = 0;

    bool operator==(const Flow&) const = default;
  };

  /// For each resource.
  std::vector<double> capacities;
  std::vector<Flow> flows;
  std::vector<Use> uses;

  std::span<const Use> uses_of(std::size_t flow) const {
    const std::size_t first = flow == 0 ? 0 : flows[flow - 1].uses_end;
    return std::span(uses).subspan(first, flows[flow].uses_end - first);
  }
  void clear() {
    capacities.clear();
    flows.clear();
    uses.clear();
  }

  bool operator==(const SharingProblem&) const = default;
};

/// How a problem reaches SimGrid's solver. Both give the same rates.
enum class SolverPath : std::uint8_t {
  fastest,     ///< Straight to the solver on SimGrid 3.32, and otherwise as `public_api`.
  public_api,  ///< As communications on a platform.
};

/// What the module exports as `plait_simgrid_solve`. It is not thread-safe.
using SolveFunction = void(const SharingProblem&, std::span<double> rates, SolverPath);

/// Loads the module, once. Throws Error if it is missing.
void load_solver();

/// Gives each flow its rate. Safe from any thread, and on both sides of a fork.
void solve(const SharingProblem& problem, std::span<double> rates,
           SolverPath path = SolverPath::fastest);

}  // namespace plait::sim
