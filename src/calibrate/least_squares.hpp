// Small dense least-squares problems. Eigen stays in least_squares.cpp.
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

/// The standard deviation of each unknown, given the Jacobian of residuals whose own is 1, and the
/// deviation that the unknowns had beforehand.
Vector deviations(const Columns& jacobian, double prior);

}  // namespace plait::calibrate
