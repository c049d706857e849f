#pragma once

#include <cstdint>

namespace plait::sim {

/// How much work the fast simulator has spent on sharing bandwidth.
struct SharingEffort {
  /// How many rates the solver has been asked for.
  std::uint64_t flows_solved = 0;
  /// The resources of each flow, summed over each time that it has been started or solved.
  std::uint64_t uses_visited = 0;
  /// How often flows ran at estimated rates for a while: see DeferredUpdates.
  std::uint64_t deferrals = 0;

  bool is_approximate() const { return deferrals > 0; }
};

}  // namespace plait::sim
