// Tells when rows do not belong to the topology that they were fitted to, and guesses why.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calibrate/measurement_simulator.hpp"

namespace plait::calibrate {

/// Which rows the fitted `times` still miss by too much to be trusted, as "the median error of all
/// rows stays at 187%".
std::optional<std::string> large_error(std::span<const Measurement> rows, const Vector& times);

/// Other engines, iterations and products under which the rows are predicted far better without any
/// fit, as "--engine aiv (median error 2%)". The best comes first.
std::vector<std::string> better_assumptions(const MeasurementSimulator& simulator,
                                            std::span<const Measurement> rows);

}  // namespace plait::calibrate
