// Puts into words what a user should know or do about a fit.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "calibrate/fit.hpp"

namespace plait::calibrate {

/// About settings of the rows that the simulation may not match.
std::vector<std::string> warnings_about_rows(std::span<const Measurement> rows,
                                             const Product& product);

/// About ambiguities, calls that are not validated, and parameters that moved far. `rows` are those
/// of the simulator.
std::vector<std::string> warnings_about_fit(const Fit& fit, const MeasurementSimulator& simulator,
                                            std::span<const Measurement> rows);

/// What to check when the rows do not match the topology.
std::string likely_causes(const MeasurementSimulator& simulator, std::span<const Measurement> rows);

/// The parameter's value as a topology file has it.
std::string value_of(Product product, const std::string& parameter);

}  // namespace plait::calibrate
