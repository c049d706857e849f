// From a user's settings to plans. The public API, the command line and Python all start here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/expansion_mode.hpp"
#include "service/plan.hpp"
#include "synthesis/synthesis.hpp"

namespace plait {

/// The ranks of the settings as a team. If the settings name no engine, `stock` gets the vendor's
/// default engine, and every other algorithm gets Plait's.
Team team_for(const Cluster& cluster, const Settings& settings);
/// Reads the tuning file, and loads the plugins.
PlannerOptions planner_options_for(const Settings& settings);

/// What groups that run at once call: one collective for each group.
using Collectives = std::vector<Collective>;

/// Plans collectives for fixed groups of ranks. It keeps their planners, which are costly to set
/// up, so use one Predictor for many sizes.
class Predictor {
 public:
  /// `groups` replaces the ranks of the settings with several groups that run at once.
  Predictor(const Cluster& cluster, const Settings& settings,
            std::vector<std::vector<Rank>> groups = {});

  const Cluster& cluster() const { return planners_.front().team().cluster(); }
  /// How many ranks each group has.
  std::vector<int> ranks() const;

  /// `algorithm` is a name, auto, stock, deployed or best. Only best runs simulations. Throws
  /// InputError for an unknown name, and Unsupported if the algorithm cannot run.
  Plan plan(const Collectives& collectives, std::string_view algorithm) const;
  /// The same without simulating: one plan, or for best those among which `fastest` chooses.
  std::vector<Plan> plans(const Collectives& collectives, std::string_view algorithm) const;
  /// `stock` in this mode, whatever engine and mode the settings name.
  Plan stock_plan(const Collectives& collectives, ExpansionMode mode) const;
  /// Every named algorithm, with its estimated time for the group that would be slowest. One that
  /// some group cannot run has an obstacle.
  std::vector<Candidate> candidates(const Collectives& collectives,
                                    Estimates estimates = Estimates::wanted) const;
  /// What makes the first group's schedules for `forest`. It is null if a plugin has that name.
  const synthesis::Synthesiser* synthesiser() const {
    return synthesisers_.empty() ? nullptr : &synthesisers_.front();
  }

 private:
  /// The expansion mode of the settings. Throws InputError if the product lacks it, so call it only
  /// for `stock` and `deployed`: other algorithms ignore the mode.
  ExpansionMode vendor_mode() const;
  std::vector<Plan> contenders(const Collectives& collectives) const;
  Candidate forest_candidate(const Collectives& collectives, Estimates estimates) const;
  GroupPlan forest_group_plan(std::size_t group, const Collective& collective) const;
  bool use_weighted_algorithms(Plan& plan) const;
  Plan plan_with(const Collectives& collectives, std::string_view algorithm) const;
  GroupPlan stock_group_plan(std::size_t group, const Collective& collective, Engine engine) const;
  GroupPlan stock_group_plan(std::size_t group, const Collective& collective,
                             ExpansionMode mode) const;
  /// Plans the first of the groups that are alike, and copies that for the others.
  Plan plan_each_group(
      const Collectives& collectives,
      const std::function<GroupPlan(std::size_t, const Collective&)>& plan_one) const;
  GroupPlan deployed_group_plan(std::size_t group, const Collective& collective) const;

  Settings settings_;
  /// Each list has a planner for each group.
  std::vector<Planner> planners_;
  std::vector<Planner> stock_planners_;
  /// The same as `planners_`, unless libhccl.so would use another engine.
  std::vector<Planner> deployed_planners_;
  /// One for each group, or none if a plugin has taken the name `forest`.
  std::vector<synthesis::Synthesiser> synthesisers_;
  /// For each group, the first one that gets the same algorithms for the same collective.
  std::vector<std::size_t> first_alike_;
};

/// Simulates each plan and returns the fastest; a single plan is returned without simulating. Plans
/// that a fault stops are left out, and if it stops all, this throws JobFailure.
Plan fastest(const std::vector<Plan>& plans);

}  // namespace plait
