// Runs independent simulations on all cores. SimGrid has one engine per process, so each runs in a
// process of its own, which also hands its memory back when it ends.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/cost.hpp"
#include "cli/command.hpp"
#include "cli/json.hpp"

namespace plait::cli {

struct Point {
  /// For progress and errors, as "ring, 64 MiB".
  std::string label;
  Cost cost;
  std::function<Json()> simulate;
};

struct SweepResults {
  /// One for each point, and nothing where it failed or had not finished.
  std::vector<std::optional<Json>> values;
  /// Why some are missing. The cause has been reported on standard error.
  Exit status = Exit::success;

  std::vector<Json> finished() const;
};

/// --jobs and --force.
struct SweepFlags {
  /// By default, one for each core.
  std::optional<int> jobs;
  bool force = false;

  void declare(Options& options);
};

/// Shows progress at a terminal, and returns at once on Ctrl-C. Unless forced, it throws InputError
/// before it starts if the points would exceed this machine's memory or take over half an hour.
SweepResults sweep(const std::vector<Point>& points, const SweepFlags& flags);

}  // namespace plait::cli
