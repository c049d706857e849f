// Runs independent simulations on all cores. SimGrid has one engine per process, so each runs in a
// process of its own, which also hands its memory back when it ends.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "service/host_usage.hpp"

namespace plait::cli {

struct Point {
  /// For progress and errors, as "ring, 64 MiB".
  std::string label;
  HostUsage cost;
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

/// Adds up simulations as they are planned. Planning a large sweep takes long too, so plan the
/// largest first, and it is refused before the rest.
class Budget {
 public:
  explicit Budget(const SweepFlags& flags);

  /// Unless forced, throws InputError once they would exceed this machine's memory or take over
  /// half an hour.
  void spend(const std::string& label, const HostUsage& cost);

 private:
  bool forced_;
  int cores_;
  double memory_;
  Seconds total_ = 0;
  Seconds longest_ = 0;
  std::string longest_label_;
};

/// Shows progress at a terminal, and returns at once on Ctrl-C. Before it starts, it throws as a
/// Budget does.
SweepResults sweep(const std::vector<Point>& points, const SweepFlags& flags);

}  // namespace plait::cli
