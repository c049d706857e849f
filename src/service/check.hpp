// Simulates a plan with real data, and compares the results with the reference.
#pragma once

#include <optional>
#include <string>

#include "service/plan.hpp"

namespace plait {

struct Checked {
  Forecast forecast;
  /// The first wrong element, if there is one.
  std::optional<std::string> mismatch;
};

Checked simulate_and_check(const Plan& plan, RunOptions options = {});

HostUsage cost_of_check(const Plan& plan);

}  // namespace plait
