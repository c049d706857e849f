// Small dense least-squares problems. Eigen is slow to compile, so only least_squares.cpp includes
// it.
#pragma once

#include <functional>
#include <vector>

namespace plait::calibrate {

using Vector = std::vector<double>;
/// A vector for each column.
using Columns = std::vector<Vector>;

/// The point near `start` with the least sum of squared residuals, by Levenberg-Marquardt. There
/// must be at least as many residuals as unknowns, which should be of the order of 1.
Vector minimise(const std::function<Vector(const Vector&)>& residuals, const Vector& start);

/// The covariance of the unknowns after the fit. The residuals must be scaled to a standard
/// deviation of 1, and `priors` are those of the unknowns before the fit.
Columns covariance(const Columns& jacobian, const Vector& priors);

/// There must be at least one value.
double median(Vector values);

}  // namespace plait::calibrate
