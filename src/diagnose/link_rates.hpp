// Finds the pairs of ranks between which data moved more slowly than between others.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "diagnose/checks.hpp"

namespace plait::diagnose {

/// The calls over which the profiler sums transfers: a communicator's, of one operator or of all.
using CallSet = std::pair<replay::profile::GroupId, std::optional<Op>>;

/// The other end of a path, where the profile has no matrix and gives only each rank's sums.
inline constexpr Rank any_peer = -1;

/// The transfers between two ranks, in both directions.
struct PathRate {
  Rank a = 0;
  Rank b = any_peer;
  Level level = Level::mesh;
  double bytes = 0;
  Seconds time = 0;
  /// What they would have taken at the pace of the other paths of this level, or of the topology if
  /// there are none.
  Seconds usual_time = 0;
  bool has_peers = false;
  bool is_slow = false;
  /// How much longer than usual they took, in one direction.
  std::map<CallSet, Seconds> excess{};
};

/// The profile's calls in each set, by their indices.
std::map<CallSet, std::vector<int>> calls_of_sets(const Profile& profile);

/// Of the paths that carried enough data to show their rate.
std::vector<PathRate> path_rates(const Context& context);

}  // namespace plait::diagnose
