// Fits a product's hardware parameters to measurements. docs/accuracy.md gives the method.
#pragma once

#include <string>
#include <vector>

#include "calibrate/measurement_simulator.hpp"

namespace plait::calibrate {

struct Fit {
  /// Each fitted parameter has a spread, and the validated range is that of the rows.
  Product product;
  /// Names of parameters. Those that the rows cannot determine keep their values.
  std::vector<std::string> fitted;
  std::vector<std::string> undetermined;
};

/// Tries every bandwidth and time that is neither 0 nor unlimited. `source` goes into the
/// provenance of those that it fits.
Fit fit(const MeasurementSimulator& simulator, const std::string& source);

/// There must be at least one value.
double median(Vector values);

}  // namespace plait::calibrate
