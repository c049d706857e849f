// A collective whose algorithm has been chosen, and its simulation.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backend_sim/simulation.hpp"
#include "core/planner/planner.hpp"
#include "plait/predict.hpp"
#include "service/host_usage.hpp"

namespace plait {

struct Plan {
  struct Group {
    Team team;
    Collective collective;
    Calls calls;
    Choice choice;
    Library library = Library::plait;
    /// The vendor may run this call in a way that `stock` has no model of.
    bool beyond_stock = false;
  };

  /// They all call at once. Their collectives differ only as their sizes do.
  std::vector<Group> groups;
  int iterations = 1;
  bool exact = false;
  Simulator simulator = Simulator::fast;
  /// As that of sim::Job.
  const std::atomic<bool>* cancel = nullptr;
};

/// A group's buffers, for each of its ranks.
using GroupBuffers = std::vector<sim::Buffers>;

struct RunOptions {
  /// For each group, or none to simulate time alone.
  std::vector<GroupBuffers> buffers{};
  std::function<void(std::size_t group, const sim::TaskEvent&)> on_task{};
  /// Receives that of sim::Outcome.
  std::vector<Seconds>* wire_busy = nullptr;
};

/// It refers to the plan and the group.
sim::Job job_of(const Plan& plan, const Plan::Group& group);

struct Forecast {
  /// Of the group that finishes last. Its bottleneck is that of all groups together.
  Prediction last;
  /// The first such group.
  std::size_t last_group = 0;
  /// For each group.
  std::vector<Seconds> times;
};

Forecast simulate(const Plan& plan, const RunOptions& options = {});

/// It is quick even where recording the schedules is not.
sim::Estimate estimate_of(const Plan& plan, const Plan::Group& group,
                          sim::Extent extent = sim::Extent::shortened);
/// Beyond the ranks' own buffers.
HostUsage host_usage_of(const Plan& plan, sim::Extent extent = sim::Extent::shortened);
/// Of simulating each in turn.
HostUsage host_usage_of(std::span<const Plan> plans);

}  // namespace plait
