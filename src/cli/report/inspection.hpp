// The link utilisation and the critical path of one simulation, for `--report`.
#pragma once

#include "core/text/json.hpp"
#include "service/plan.hpp"

namespace plait::cli {

/// Simulates the plan, and returns an object with these members:
///  - `links`: for each level in use, its `name`, its `count` of wires, how many are `used`, the
///    `mean` and `peak` utilisation of those, and the `busiest`;
///  - `path`: the `kind`, `title`, `rank`, `start_us` and `end_us` of each segment of the critical
///    path. It is missing if there are too many tasks to follow.
Json inspect(const Plan& plan);

}  // namespace plait::cli
