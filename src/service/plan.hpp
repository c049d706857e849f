// A collective whose algorithm has been chosen, and its simulation.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backend_sim/host_usage.hpp"
#include "backend_sim/simulation.hpp"
#include "core/planner/planner.hpp"
#include "plait/predict.hpp"

namespace plait {

/// One group's part of a plan: who calls what, and with which algorithm.
struct GroupPlan {
  Team team;
  Collective collective;
  Calls calls;
  Choice choice;
  Library library = Library::plait;
  /// The vendor may run this call in a way that `stock` has no model of.
  bool beyond_stock = false;
};

/// Everything that one simulation needs.
struct Plan {
  using Group = GroupPlan;

  /// They all call at once, and their collectives differ only in size.
  std::vector<GroupPlan> groups;
  int iterations = 1;
  /// Times include the host's wait.
  bool synchronised = false;
  bool exact = false;
  Simulator simulator = Simulator::fast;
  Seconds effort = usual_effort;
  /// Setting it from another thread ends the simulation with a JobFailure.
  const std::atomic<bool>* cancel = nullptr;
};

/// A group's buffers, for each of its ranks.
using GroupBuffers = std::vector<sim::Buffers>;

struct RunOptions {
  /// One entry for each group. With none, no data moves and only time is simulated.
  std::vector<GroupBuffers> buffers{};
  std::function<void(std::size_t group, const sim::TaskEvent&)> on_task{};
  /// If set, it receives Outcome::wire_busy.
  std::vector<sim::WireTime>* wire_busy = nullptr;
};

/// What the host adds to the group's time on the devices. It is 0 unless the plan is synchronised.
Seconds host_time(const Plan& plan, const GroupPlan& group);

/// The plan and the group must outlive the job.
sim::Job job_of(const Plan& plan, const GroupPlan& group);

struct PlanResult {
  /// The prediction for the group that finishes last, with the bottleneck of all groups together.
  Prediction last;
  /// That group's index; the lowest, if several finish together.
  std::size_t last_group = 0;
  /// When each group finishes.
  std::vector<Seconds> times;
  /// As sim::Outcome has it.
  bool in_lockstep = false;
};

PlanResult simulate(const Plan& plan, const RunOptions& options = {});

/// What simulating one group will take. It records only a shortened call, so it is quick even for a
/// very large one.
HostUsage host_usage_of(const Plan& plan, const GroupPlan& group,
                        sim::Extent extent = sim::Extent::shortened);
/// What simulating all groups will cost, apart from any buffers of real data.
HostUsage host_usage_of(const Plan& plan, sim::Extent extent = sim::Extent::shortened);
/// What simulating the plans one after the other will cost.
HostUsage host_usage_of(std::span<const Plan> plans);

}  // namespace plait
