// Runs one collective on simulated ranks, with real data or for its time alone.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/algorithms/team.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/schedule.hpp"

namespace plait::sim {

/// A rank's memory. The two may overlap, as an in-place call's do.
struct Buffers {
  std::span<const std::byte> input;
  std::span<std::byte> output;
};

struct Job {
  /// Its engine sets the costs.
  Team team;
  Calls calls;
  /// Records a rank's schedule. It may be asked for any rank, any number of times.
  std::function<Schedule(Rank)> schedule;
  /// One for each rank, or none to simulate time alone.
  std::vector<Buffers> buffers{};
  /// Calls issued back to back.
  int iterations = 1;
  /// Turns off every shortcut.
  bool exact = false;
};

struct Outcome {
  /// From the call until the last rank finishes, divided by the iterations.
  Seconds time = 0;
  /// The wire that was busy for longest.
  std::string bottleneck;
};

/// Throws RuleViolation for a schedule that breaks a rule, and JobFailure if it cannot finish.
Outcome run(const Job& job);

}  // namespace plait::sim
