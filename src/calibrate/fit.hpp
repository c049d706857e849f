// Fits a product's figures to measurements. docs/accuracy.md gives the method.
#pragma once

#include <string>
#include <vector>

#include "calibrate/model.hpp"

namespace plait::calibrate {

struct Fit {
  /// Each fitted figure has a spread, and the validated range is that of the rows.
  Product product;
  /// Names of figures. Those that the rows cannot determine keep their values.
  std::vector<std::string> fitted;
  std::vector<std::string> undetermined;
};

/// Tries every bandwidth and time that is neither 0 nor unlimited. `source` goes into the
/// provenance of those that it fits.
Fit fit(const Model& model, const std::string& source);

/// Of at least one value.
double median(Vector values);

}  // namespace plait::calibrate
