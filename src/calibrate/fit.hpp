// Fits a product's hardware parameters to measurements. docs/calibration.md gives the method.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/coverage.hpp"

namespace plait::calibrate {

/// The rows are explained as well by moving `alternative` as by moving `parameter`.
struct Ambiguity {
  std::string parameter;
  std::string alternative;
  /// The parameters under that other explanation.
  Product product;
  /// A run in which the two differ. There is none if they agree on all suggested runs.
  std::optional<TestRun> deciding_run{};
};

struct Fit {
  /// Each fitted parameter has a spread. The validated range is that of the rows, less the calls
  /// whose times they do not determine.
  Product product;
  /// Names of parameters. Those that the rows cannot determine keep their values.
  std::vector<std::string> fitted{};
  std::vector<std::string> undetermined{};
  /// The spreads of the parameters involved include both explanations.
  std::vector<Ambiguity> ambiguities{};
  /// Why the validated range is smaller than that of the rows.
  std::vector<Gap> gaps{};
  /// Fitted parameters that are so far from the topology's that it may describe other hardware.
  std::vector<std::string> moved_far{};
};

/// Tries every bandwidth and time that is neither 0 nor unlimited. `source` goes into the
/// provenance of those that it fits.
Fit fit(const MeasurementSimulator& simulator, const std::string& source);

/// Sets the error factors of the validated ranges from rows that the fit has not seen. A range of
/// sizes with too few such rows gets none.
void set_error_factors(const MeasurementSimulator& left_out, Product& product);

/// For a fit that is kept though it cannot be trusted: nothing is validated, and each fitted
/// parameter becomes an estimate whose spread includes its value in `given`.
void mark_as_estimates(Fit& fit, Product given);

}  // namespace plait::calibrate
