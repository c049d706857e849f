// Simulates a plan with real data, and compares each output with what the operator must give.
#pragma once

#include <optional>
#include <string>

#include "service/plan.hpp"

namespace plait {

struct CheckedResult {
  PlanResult result;
  /// Describes the first wrong element, if there is one.
  std::optional<std::string> mismatch;
};

CheckedResult simulate_and_check(const Plan& plan, RunOptions options = {});

/// What `simulate_and_check` will cost, the ranks' buffers included.
HostUsage host_usage_of_check(const Plan& plan);

}  // namespace plait
