// The calls of a profiled job, as measurements.
#pragma once

#include <vector>

#include "calibrate/measurements.hpp"
#include "core/topology/cluster.hpp"
#include "replay/profile/profile.hpp"

namespace plait::calibrate {

/// A row for each operator, size and placement among the calls that ran by themselves, with their
/// own time and without the wait for late members. Throws InputError if no call is fit for that, or
/// if the job has more ranks than the cluster.
std::vector<Measurement> measurements_of(const replay::profile::Profile& profile,
                                         const Cluster& cluster, std::optional<Engine> engine);

}  // namespace plait::calibrate
