// A collective whose algorithm has been chosen, and its simulation.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "api/cost.hpp"
#include "backend_sim/job.hpp"
#include "core/planner/planner.hpp"
#include "plait/predict.hpp"

namespace plait {

struct Plan {
  struct Group {
    Team team;
    Choice choice;
  };

  Collective collective;
  Calls calls;
  /// They are equally large, and all call the collective at once.
  std::vector<Group> groups;
  int iterations = 1;
  bool exact = false;
  /// As that of sim::Job.
  const std::atomic<bool>* cancel = nullptr;

  const std::string& algorithm() const { return groups.front().choice.algorithm.name; }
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

/// Of several groups, it describes the one that finishes last.
Prediction simulate(const Plan& plan, const RunOptions& options = {});

/// Beyond the ranks' own buffers.
Cost cost_of(const Plan& plan, bool with_data = false);
/// Of simulating each in turn.
Cost cost_of(std::span<const Plan> plans);

}  // namespace plait
