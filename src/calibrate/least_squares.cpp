#include "calibrate/least_squares.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>
#include <unsupported/Eigen/NonLinearOptimization>

namespace plait::calibrate {
namespace {

Eigen::VectorXd to_eigen(const Vector& vector) {
  return Eigen::Map<const Eigen::VectorXd>(vector.data(), std::ssize(vector));
}

struct EigenProblem {
  const std::function<Vector(const Vector&)>& residuals;
  int count;

  int values() const { return count; }
  int operator()(const Eigen::VectorXd& point, Eigen::VectorXd& result) const {
    result = to_eigen(residuals({point.begin(), point.end()}));
    return 0;
  }
  // Eigen's own differences take steps in proportion to the unknowns, which are often near 0.
  int df(const Eigen::VectorXd& point, Eigen::MatrixXd& jacobian) const {
    constexpr double step = 1e-6;
    const Vector here(point.begin(), point.end());
    const Eigen::VectorXd base = to_eigen(residuals(here));
    for (Eigen::Index column = 0; column < point.size(); ++column) {
      Vector moved = here;
      moved[column] += step;
      jacobian.col(column) = (to_eigen(residuals(moved)) - base) / step;
    }
    return 0;
  }
};

}  // namespace

Vector minimise(const std::function<Vector(const Vector&)>& residuals, const Vector& start) {
  EigenProblem problem{residuals, static_cast<int>(residuals(start).size())};
  Eigen::LevenbergMarquardt<EigenProblem> solver(problem);
  solver.parameters.ftol = 1e-5;
  Eigen::VectorXd point = to_eigen(start);
  solver.minimize(point);
  return {point.begin(), point.end()};
}

Columns covariance(const Columns& jacobian, const Vector& priors) {
  const Eigen::Index count = std::ssize(jacobian);
  Eigen::MatrixXd information = Eigen::MatrixXd::Zero(count, count);
  for (Eigen::Index a = 0; a < count; ++a) {
    information(a, a) = 1 / (priors[a] * priors[a]);
    for (Eigen::Index b = 0; b < count; ++b) {
      information(a, b) += to_eigen(jacobian[a]).dot(to_eigen(jacobian[b]));
    }
  }
  const Eigen::LLT<Eigen::MatrixXd> factors(information);
  Columns result;
  for (Eigen::Index unknown = 0; unknown < count; ++unknown) {
    const Eigen::VectorXd column = factors.solve(Eigen::VectorXd::Unit(count, unknown));
    result.emplace_back(column.begin(), column.end());
  }
  return result;
}

double median(Vector values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

}  // namespace plait::calibrate
