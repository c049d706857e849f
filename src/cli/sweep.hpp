// Runs independent simulations on all cores. SimGrid has one engine per process, so each runs in a
// process of its own, which also hands its memory back when it ends.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/text/json.hpp"
#include "service/budget.hpp"

namespace plait::cli {

/// One simulation of a sweep. `simulate` runs in a child process, so only its result comes back.
struct SweepPoint {
  /// Its name in progress and errors, as "ring, 64 MiB".
  std::string label;
  HostUsage cost;
  std::function<Json()> simulate;
};

struct SweepResults {
  /// One for each point, and nothing where it failed or had not finished.
  std::vector<std::optional<Json>> values;
  /// Not `success` if some values are missing. The cause has been reported on standard error.
  Exit status = Exit::success;

  std::vector<Json> finished() const;
};

/// --jobs and --force.
void add_budget_flags(Options& options, BudgetOptions& budget);

/// Shows progress at a terminal, and returns at once on Ctrl-C. Before it starts any, it throws
/// InputError if the points exceed the Budget.
SweepResults sweep(const std::vector<SweepPoint>& points, const BudgetOptions& options);

}  // namespace plait::cli
