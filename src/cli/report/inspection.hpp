// A closer look at one simulation.
#pragma once

#include "cli/json.hpp"
#include "service/plan.hpp"

namespace plait::cli {

/// An object with
///  - `links`: for each level in use, its `name`, `count`, how many are `used`, and the `mean` and
///    `peak` utilisation of those, with the `busiest`;
///  - `path`, unless there are too many tasks to follow: the `kind`, `title`, `rank`, `start_us`
///  and
///    `end_us` of each leg.
Json inspect(const Plan& plan);

}  // namespace plait::cli
