// Turns a measurement into the call of `stock` that it timed: which NPUs, engine and settings.
#pragma once

#include <vector>

#include "calibrate/measurements.hpp"
#include "service/plan.hpp"

namespace plait::calibrate {

/// How many ranks the cluster has on each server.
std::vector<int> ranks_by_server(const Cluster& cluster);

/// The row runs on the first NPUs of the cluster's first servers, unless its settings name others.
/// Throws InputError if the cluster cannot run it.
Plan plan_for(const Cluster& cluster, const Measurement& row);

/// Removes, with a warning, the rows whose expansion mode `stock` cannot time: fitting them would
/// give their times to another engine. Throws InputError if none is left.
void drop_unmodelled_modes(const Cluster& cluster, std::vector<Measurement>& rows);

}  // namespace plait::calibrate
