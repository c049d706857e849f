// Decides which calls a fit may call validated.
#pragma once

#include <vector>

#include "calibrate/explanations.hpp"
#include "calibrate/test_runs.hpp"

namespace plait::calibrate {

/// A kind of call within the range of the rows, whose time they do not determine.
struct Gap {
  /// The run that would measure it.
  TestRun run;
  /// The parameter that makes it most uncertain.
  std::string parameter;
};

struct Coverage {
  /// The rows whose range is validated.
  Rows rows;
  /// Why other rows are not among them. There is at most one for each engine.
  std::vector<Gap> gaps;
};

/// A validated range has only upper limits on ranks and servers, so it also covers calls that were
/// never timed, such as those within one server. This finds the most rows whose range holds no call
/// with an uncertain time. `variances` is the covariance of all unknowns.
Coverage coverage_of(const Explanations& explanations, const Columns& variances);

}  // namespace plait::calibrate
