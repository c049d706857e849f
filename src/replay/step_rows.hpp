// The object that `plait replay --format json` prints for one step. `plan` and `diagnose` add their
// own members to it, and the tables and pages are made from it alone.
#pragma once

#include <span>
#include <string>

#include "core/text/json.hpp"
#include "replay/replay.hpp"
#include "replay/source.hpp"

namespace plait::replay {

struct RowNames {
  std::string workload;
  std::string topology;
  /// As it was asked for.
  std::string algorithm;
};

/// docs/replay.md lists the members. `timeline` is there too, for pages, and is never printed.
Json step_row(const RowNames& names, const Figures& figures, const StepTimes& times);

/// Gives each row `ratio`: its `step_ms` over that of the first row of the same `job`.
void add_ratios(std::span<Json> rows);

}  // namespace plait::replay
