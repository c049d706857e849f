// A simulated time is a sum along the critical path, of durations and of bytes over rates. Until
// that path changes, it is linear in the cost of each parameter. So each round simulates once for
// each parameter, to learn its share in the time of every row, and the solver works on those shares
// without simulating.
#include "calibrate/local_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "service/confidence.hpp"

namespace plait::calibrate {
namespace {

constexpr double probe = 0.05;
constexpr double minor_share = 0.04;
// A topology file has four digits, so a shorter step is not worth a simulation.
constexpr double shortest_step = 1e-4;
constexpr int most_rounds = 8;

// Each site has a network of its own, while all chips of one product are much alike.
double prior_of(std::string_view parameter) {
  if (parameter.starts_with("network.")) return 1.4;
  return parameter.starts_with("device.") ? 0.35 : 0.7;
}

double cauchy_loss(double relative_error) {
  return 2 * std::log1p(relative_error * relative_error);
}

}  // namespace

LocalFit::LocalFit(const MeasurementSimulator& simulator, Vector point) : simulator_(&simulator) {
  Product product = simulator.product();
  for (const Parameter& parameter : parameters_of(product)) {
    if (parameter.figure == nullptr || *parameter.figure == 0) continue;
    if (*parameter.figure == unlimited_rate) continue;
    unknowns_.push_back({parameter.name, parameter.is_rate, prior_of(parameter.name)});
    is_free_.push_back(simulator.depends_on(parameter.name));
  }
  raw_shares_.resize(unknowns_.size());
  learned_at_.resize(unknowns_.size());
  point.resize(unknowns_.size());
  move_to(std::move(point));
}

LocalFit LocalFit::on_subset(const MeasurementSimulator& subset, const Rows& rows) const {
  LocalFit part = *this;
  part.simulator_ = &subset;
  const auto keep_rows = [&](Vector& values) {
    if (values.empty()) return;
    Vector kept;
    for (const std::size_t row : rows) kept.push_back(values[row]);
    values = std::move(kept);
  };
  keep_rows(part.times_);
  std::ranges::for_each(part.raw_shares_, keep_rows);
  for (std::size_t j = 0; j < unknowns_.size(); ++j) {
    part.is_free_[j] = subset.depends_on(unknowns_[j].name);
  }
  return part;
}

Product LocalFit::product_at(const Vector& point) const {
  Product product = simulator_->product();
  const std::vector<Parameter> parameters = parameters_of(product);
  for (std::size_t j = 0; j < unknowns_.size(); ++j) {
    slow_down(*std::ranges::find(parameters, unknowns_[j].name, &Parameter::name),
              std::exp(point[j]));
  }
  return product;
}

void LocalFit::move_to(Vector point) {
  if (point == point_ && !times_.empty()) return;
  point_ = std::move(point);
  times_ = simulator_->times(product_at(point_));
}

void LocalFit::converge(double tolerance) {
  for (int round = 0; round < most_rounds; ++round, tolerance /= 2) {
    const double scale = std::max(least_noise, noise() / 2);
    if (!step(std::max(scale, tolerance)) && tolerance <= scale) return;
  }
}

Vector LocalFit::errors() const {
  Vector errors(times_.size());
  std::ranges::transform(times_, simulator_->measured(), errors.begin(),
                         [](double time, double measured) { return std::log(time / measured); });
  return errors;
}

double LocalFit::noise(double least) const {
  Vector sizes = errors();
  for (double& error : sizes) error = std::abs(error);
  return std::max(least, median(sizes));
}

double LocalFit::row_loss(double scale) const {
  double loss = 0;
  for (const double error : errors()) loss += cauchy_loss(error / scale);
  return loss;
}

double LocalFit::prior_loss() const {
  double loss = 0;
  for (std::size_t j = 0; j < point_.size(); ++j)
    loss += std::pow(point_[j] / unknowns_[j].prior, 2);
  return loss;
}

// The shares are differences over a step of `probe`, so a smaller move does not outdate them. An
// unknown that accounts for little must move further.
bool LocalFit::knows_shares(std::size_t unknown) const {
  const Vector& then = learned_at_[unknown];
  if (then.empty()) return false;
  for (std::size_t j = 0; j < then.size(); ++j) {
    const double weight = raw_shares_[j].empty() ? 1 : 0.2 + 2 * std::ranges::max(raw_shares_[j]);
    if (std::abs(point_[j] - then[j]) * std::min(1.0, weight) >= probe) return false;
  }
  return true;
}

Vector LocalFit::joint_share(const std::vector<std::size_t>& unknowns) const {
  Vector probed = point_;
  for (const std::size_t unknown : unknowns) probed[unknown] += std::log1p(probe);
  const std::string only = unknowns.size() == 1 ? unknowns_[unknowns[0]].name : "";
  Vector shares = simulator_->times(product_at(probed), only, times_);
  for (std::size_t row = 0; row < shares.size(); ++row) {
    shares[row] = std::max(0.0, (shares[row] / times_[row] - 1) / probe);
  }
  return shares;
}

void LocalFit::learn_shares(const std::vector<std::size_t>& unknowns) {
  // Many unknowns account for next to nothing, and one simulation can show that they still do.
  std::vector<std::size_t> minor;
  Vector expected(times_.size());
  for (const std::size_t unknown : unknowns) {
    const Vector& old = raw_shares_[unknown];
    if (old.empty() || knows_shares(unknown) || std::ranges::max(old) > minor_share) continue;
    minor.push_back(unknown);
    std::ranges::transform(expected, old, expected.begin(), std::plus{});
  }
  const auto is_close = [](double a, double b) { return std::abs(a - b) < minor_share; };
  if (minor.size() > 1 && std::ranges::equal(joint_share(minor), expected, is_close)) {
    for (const std::size_t unknown : minor) learned_at_[unknown] = point_;
  }
  for (const std::size_t unknown : unknowns) {
    if (knows_shares(unknown)) continue;
    raw_shares_[unknown] = joint_share({unknown});
    learned_at_[unknown] = point_;
  }
}

Columns LocalFit::shares_of(const std::vector<std::size_t>& unknowns) {
  learn_shares(unknowns);
  Columns shares;
  Vector total(times_.size());
  for (const std::size_t unknown : unknowns) {
    shares.push_back(raw_shares_[unknown]);
    std::ranges::transform(total, shares.back(), total.begin(), std::plus{});
  }
  // Where two paths are equally long, slowing either slows the whole, so the shares add up to more
  // than 1 and must be scaled down.
  for (Vector& column : shares) {
    for (std::size_t row = 0; row < total.size(); ++row) column[row] /= std::max(1.0, total[row]);
  }
  return shares;
}

Columns LocalFit::shares() {
  std::vector<std::size_t> all(unknowns_.size());
  std::iota(all.begin(), all.end(), 0);
  return shares_of(all);
}

double LocalFit::effect(std::size_t unknown, double slowdown) {
  if (slowdown == point_[unknown]) return 0;
  learn_shares({unknown});
  return std::min(1.0, std::ranges::max(raw_shares_[unknown])) *
         std::abs(std::expm1(slowdown - point_[unknown]));
}

Columns LocalFit::jacobian() {
  const double scale = 2 * noise();
  const Vector error = errors();
  Columns jacobian = shares();
  for (Vector& column : jacobian) {
    for (std::size_t row = 0; row < column.size(); ++row)
      column[row] /= std::hypot(scale, error[row]);
  }
  return jacobian;
}

// Takes the longest step that the simulator confirms. False once there is little left to gain.
bool LocalFit::step(double scale) {
  std::vector<std::size_t> free;
  Vector start;
  for (std::size_t j = 0; j < point_.size(); ++j) {
    if (!is_free_[j]) continue;
    free.push_back(j);
    start.push_back(point_[j]);
  }
  if (free.empty()) return false;
  const Columns shares = shares_of(free);
  const Vector error = errors();
  const Vector old_point = point_;
  const Vector old_times = times_;
  const double before = loss(scale);
  for (const double damping : {1.0, 4.0, 16.0, 64.0}) {
    // The squares of these residuals add up to the loss, plus a penalty on the step's length.
    const auto residuals = [&](const Vector& slowdowns) {
      Vector all(error.size(), 1);
      for (std::size_t j = 0; j < free.size(); ++j) {
        const double growth = std::expm1(slowdowns[j] - start[j]);
        for (std::size_t row = 0; row < error.size(); ++row) all[row] += shares[j][row] * growth;
      }
      for (std::size_t row = 0; row < error.size(); ++row) {
        const double relative = (error[row] + std::log(all[row])) / scale;
        all[row] = std::copysign(std::sqrt(cauchy_loss(relative)), relative);
      }
      for (std::size_t j = 0; j < free.size(); ++j) {
        all.push_back(slowdowns[j] / unknowns_[free[j]].prior);
        all.push_back(damping * (slowdowns[j] - start[j]));
      }
      return all;
    };
    const Vector found = minimise(residuals, start);
    Vector point = old_point;
    for (std::size_t j = 0; j < free.size(); ++j) point[free[j]] = found[j];
    const auto is_same = [](double a, double b) { return std::abs(a - b) < shortest_step; };
    if (std::ranges::equal(point, old_point, is_same)) break;
    move_to(std::move(point));
    if (const double after = loss(scale); after < before) return after < 0.99 * before;
  }
  point_ = old_point;
  times_ = old_times;
  return false;
}

}  // namespace plait::calibrate
