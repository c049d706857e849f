// From a user's settings to plans. The public API, the command line and Python all start here.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/topology/expansion_mode.hpp"
#include "service/plan.hpp"

namespace plait {

/// Without an engine in the settings, `stock` gets the vendor's and all else Plait's.
Team team_for(const Cluster& cluster, const Settings& settings);
/// Reads the tuning file, and loads the plugins.
PlannerOptions planner_options_for(const Settings& settings);

/// One for each group.
using Collectives = std::vector<Collective>;

/// Keeps what many collectives of the same ranks can share.
class Predictor {
 public:
  /// `groups` replaces the ranks of the settings with several groups that run at once.
  Predictor(const Cluster& cluster, const Settings& settings,
            std::vector<std::vector<Rank>> groups = {});

  const Cluster& cluster() const { return planners_.front().team().cluster(); }
  /// Of each group.
  std::vector<int> ranks() const;

  /// `algorithm` is a name, auto, stock, deployed or best. Only best simulates. Throws as
  /// Planner::choose.
  Plan plan(const Collectives& collectives, std::string_view algorithm) const;
  /// The same without simulating: one plan, or for best those among which `fastest` chooses.
  std::vector<Plan> plans(const Collectives& collectives, std::string_view algorithm) const;
  /// `stock` in this mode, whatever engine and mode the settings name.
  Plan stock_plan(const Collectives& collectives, ExpansionMode mode) const;
  /// Every algorithm with a name, and its estimate for the slowest size of group. One that some
  /// group cannot run has an obstacle.
  std::vector<Candidate> candidates(const Collectives& collectives,
                                    Estimates estimates = Estimates::wanted) const;

 private:
  /// Throws InputError for one that the product lacks, so only `stock` and `deployed` ask.
  ExpansionMode vendor_mode() const;
  std::vector<Plan> contenders(const Collectives& collectives) const;
  bool shift_load_from_faults(Plan& plan) const;
  Plan plan_with(const Collectives& collectives, std::string_view algorithm) const;
  Plan::Group stock_part(std::size_t group, const Collective& collective, Engine engine) const;
  Plan::Group stock_part(std::size_t group, const Collective& collective, ExpansionMode mode) const;
  Plan::Group deployed_part(std::size_t group, const Collective& collective) const;

  Settings settings_;
  /// One for each group.
  std::vector<Planner> planners_;
  std::vector<Planner> stock_planners_;
  /// The same as `planners_`, unless libhccl.so would use another engine.
  std::vector<Planner> deployed_planners_;
};

/// Simulates each, if there is a choice. A plan that a fault stops loses, and if all do, this
/// throws JobFailure.
Plan fastest(const std::vector<Plan>& plans);

}  // namespace plait
