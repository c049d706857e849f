// How far a prediction can be trusted. docs/accuracy.md gives the method.
#pragma once

#include <string_view>

#include "core/topology/parameters.hpp"
#include "service/plan.hpp"

namespace plait {

/// `time` is that of this group of the plan.
Confidence confidence_of(const Plan& plan, const Plan::Group& group, Seconds time);

/// False if the team's times cannot depend on the figure of this name.
bool bears_on(std::string_view figure, const Team& team);

/// Makes whatever the figure governs take `factor` times as long.
inline void slow_down(const Parameter& figure, double factor) {
  *figure.figure *= figure.is_rate ? 1 / factor : factor;
}

/// The same algorithm on the same ranks of a cluster with other figures.
Plan moved_to(const Cluster& cluster, Plan plan);

}  // namespace plait
