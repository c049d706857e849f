// `--explain`: the algorithms that could have served a collective, and those that could not.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/sweep.hpp"
#include "service/predictor.hpp"

namespace plait::cli {

class Explanation {
 public:
  /// Appends to `points` a simulation of each candidate, for the caller to run.
  Explanation(const Predictor& predictor, const Collectives& collectives,
              std::vector<SweepPoint>& points);

  /// A list, fastest first. Each entry has `algorithm`, `estimate_us` if it can run, and either
  /// `time_us` or a `note` that says why there is none.
  Json candidates(const SweepResults& results) const;

 private:
  struct Entry {
    /// The members that need no simulation.
    Json known;
    /// The point that simulates it.
    std::optional<std::size_t> point{};
  };
  std::vector<Entry> entries_;
};

/// The text that follows the table. The rows must have `reason` and `candidates`.
std::string explain_for_people(std::span<const Json> rows);

}  // namespace plait::cli
