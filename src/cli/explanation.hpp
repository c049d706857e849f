// `--explain`: the algorithms that could have served a collective, and those that could not.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/sweep.hpp"
#include "service/predictor.hpp"

namespace plait::cli {

class Explanation {
 public:
  /// Appends to `points` the simulations that it needs.
  Explanation(const Predictor& predictor, const Collectives& collectives,
              std::vector<Point>& points);

  /// Fastest first. Each has `algorithm`, and `estimate_us`, `time_us` or a `note` that says why
  /// not.
  Json::Array candidates(const SweepResults& results) const;

 private:
  struct Entry {
    Json known;
    /// The point that simulates it.
    std::optional<std::size_t> point{};
  };
  std::vector<Entry> entries_;
};

/// From result rows that have a `reason` and `candidates`.
std::string explain_for_people(std::span<const Json> rows);

}  // namespace plait::cli
