// How far a prediction can be trusted. docs/accuracy.md gives the method.
#pragma once

#include <string_view>

#include "core/topology/parameters.hpp"
#include "service/plan.hpp"

namespace plait {

/// The factors by which a call's time on healthy hardware may be too long, and too short.
struct RelativeRange {
  /// As in Confidence.
  std::string extrapolates;
  double low = 1;
  double high = 1;
};

RelativeRange relative_range_of(const Plan& plan, const GroupPlan& group);
/// The same with the error of a simulation that held unlike ranks in lockstep.
RelativeRange widened_for_lockstep(RelativeRange range, const Cluster& cluster);

/// Of the group that finishes last.
Confidence confidence_of(const Plan& plan, const PlanResult& result);

/// As results print it.
inline std::string verdict_of(const Confidence& confidence) {
  return confidence.extrapolates.empty() ? "validated" : "extrapolated: " + confidence.extrapolates;
}

/// Whether the product is slow for unaligned shares, and the call's are long enough to suffer.
bool has_long_unaligned_shares(const GroupPlan& group);

/// False if the team's times cannot depend on the hardware parameter of this name, as
/// "network.latency" for ranks of one server.
bool may_depend_on(std::string_view parameter, const Team& team);

/// Makes whatever the parameter governs take `factor` times as long: a time is multiplied, and a
/// bandwidth divided.
inline void slow_down(const Parameter& parameter, double factor) {
  *parameter.figure *= parameter.is_rate ? 1 / factor : factor;
}

/// The same algorithms on the same ranks, in a cluster of the same shape with other parameters.
Plan on_cluster(const Cluster& cluster, Plan plan);

}  // namespace plait
