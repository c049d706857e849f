// Simulates a planned row, and gives the object that `plait predict --format json` prints for it.
#pragma once

#include <span>

#include "core/text/json.hpp"
#include "service/request.hpp"

namespace plait {

/// Rows give their times in microseconds.
inline constexpr double microseconds_per_second = 1e6;

struct RowOptions {
  /// Moves real data, and adds `check`, and `mismatch` if the data came out wrong.
  bool check = false;
  /// Adds `reason`, which says why the algorithm was chosen.
  bool explain = false;
};

/// What simulating one row's plans will cost. With `check`, that includes moving real data.
HostUsage host_usage_of_row(std::span<const Plan> plans, bool check);

/// `plan` is the row's only plan, or the fastest of them.
Json simulated_row(const PlannedRow& planned, const Plan& plan, RowOptions options);

}  // namespace plait
