// Searches for the sets of parameters that explain the rows: the best, and others that do as well.
#pragma once

#include <vector>

#include "calibrate/local_fit.hpp"

namespace plait::calibrate {

/// Another explanation, which the rows do not rule out.
struct Rival {
  Vector point;
  /// The unknown that the best explanation moves most in place of it, and the one that it moves
  /// most itself.
  std::size_t blamed = 0;
  std::size_t alternative = 0;
  /// All unknowns in which the two differ by enough to change a row's time.
  std::vector<std::size_t> differing{};
};

struct Explanations {
  /// The unknowns that the rows cannot determine are held at the topology's values.
  LocalFit best;
  std::vector<Rival> rivals{};
};

/// The simulator must have a row, and outlive the result.
Explanations explain(const MeasurementSimulator& simulator);

}  // namespace plait::calibrate
