// A step as a graph of what must wait for what.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/step.hpp"

namespace plait::replay {

using ActivityId = std::uint32_t;

/// One group's collective, or the compute of ranks that start it together.
struct Activity {
  const Action* action = nullptr;
  std::vector<Rank> ranks;
  /// All are earlier in the list, so a step cannot deadlock.
  std::vector<ActivityId> after;
};

/// They point into `step`. A rank that a fault makes late computes on its own.
std::vector<Activity> activities_of(const Step& step, std::span<const Fault> faults = {});

}  // namespace plait::replay
