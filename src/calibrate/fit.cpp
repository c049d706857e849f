// A simulated time is a sum along the critical path, of durations and of bytes over rates. Until
// that path changes, it is linear in the cost of each parameter. So each round simulates once for
// each parameter, to learn its share in the time of every row, and the solver works on those shares
// without simulating.
#include "calibrate/fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/error.hpp"
#include "service/confidence.hpp"

namespace plait::calibrate {
namespace {

// The unknowns are logarithms of how much slower each parameter is than the topology says.
constexpr double prior_deviation = 0.7;
constexpr double largest_determined_deviation = 0.25;
// The least relative error that a measurement is assumed to have, however well the fit goes.
constexpr double least_noise = 0.02;
constexpr double probe = 0.05;
constexpr double first_tolerance = 0.5;
constexpr int most_rounds = 8;

class Fitter {
 public:
  explicit Fitter(const MeasurementSimulator& simulator)
      : simulator_(simulator), times_(simulator.times(simulator.product())) {
    Product product = simulator.product();
    for (const Parameter& parameter : parameters_of(product)) {
      if (parameter.figure == nullptr || *parameter.figure == 0) continue;
      if (*parameter.figure != unlimited_rate) unknowns_.push_back({parameter.name});
    }
  }

  // Errors up to `tolerance` count in full at first, or else the rows that a bad guess misses by
  // far would pass for outliers.
  void converge(double tolerance) {
    for (int round = 0; round < most_rounds && !unknowns_.empty(); ++round, tolerance /= 2) {
      learn_shares();
      const double scale = std::max(least_noise, noise() / 2);
      if (!step(std::max(scale, tolerance)) && tolerance <= scale) return;
    }
  }

  // Stops fitting the parameters that the rows leave too uncertain. They go one at a time: if the
  // rows show only the sum of two, fixing one determines the other.
  void drop_undetermined(std::vector<std::string>& dropped) {
    while (!unknowns_.empty()) {
      Vector doubt = uncertainty();
      // If the rows push a cost towards 0, its logarithm is uncertain, yet its value is known well.
      for (std::size_t j = 0; j < doubt.size(); ++j) {
        doubt[j] *= std::min(1.0, std::exp(unknowns_[j].slowdown));
      }
      const auto worst = std::ranges::max_element(doubt);
      if (*worst < largest_determined_deviation) break;
      const auto unknown = unknowns_.begin() + (worst - doubt.begin());
      dropped.push_back(unknown->name);
      unknowns_.erase(unknown);
    }
    times_ = simulator_.times(product_at(point()));
  }

  void finish(Fit& fit, const std::string& source) const {
    fit.product = product_at(point());
    simulator_.set_validated_range(fit.product);
    if (unknowns_.empty()) return;
    const Vector deviation = uncertainty();
    for (std::size_t j = 0; j < unknowns_.size(); ++j) {
      // The errors of rows are not independent, so more rows do not make a parameter more certain
      // than a typical row is.
      const double spread = std::exp(2 * std::max(deviation[j], noise()));
      fit.product.provenance[unknowns_[j].name] = {"fitted", source, std::min(spread, 100.0)};
      fit.fitted.push_back(unknowns_[j].name);
    }
  }

 private:
  struct Unknown {
    std::string name;
    double slowdown = 0;
    /// The part of each row's time that it accounts for.
    Vector shares{};
  };

  Vector point() const {
    Vector slowdowns(unknowns_.size());
    std::ranges::transform(unknowns_, slowdowns.begin(), &Unknown::slowdown);
    return slowdowns;
  }

  Product product_at(const Vector& slowdowns) const {
    Product product = simulator_.product();
    const std::vector<Parameter> parameters = parameters_of(product);
    for (std::size_t j = 0; j < unknowns_.size(); ++j) {
      slow_down(*std::ranges::find(parameters, unknowns_[j].name, &Parameter::name),
                std::exp(slowdowns[j]));
    }
    return product;
  }

  double error(const Vector& times, std::size_t row) const {
    return std::log(times[row] / simulator_.measured()[row]);
  }

  double noise() const {
    Vector errors(times_.size());
    for (std::size_t row = 0; row < errors.size(); ++row)
      errors[row] = std::abs(error(times_, row));
    return std::max(least_noise, median(errors));
  }

  void learn_shares() {
    Vector total(times_.size());
    for (std::size_t j = 0; j < unknowns_.size(); ++j) {
      Vector probed = point();
      probed[j] += std::log1p(probe);
      Vector& shares = unknowns_[j].shares;
      shares = simulator_.times(product_at(probed), unknowns_[j].name, times_);
      for (std::size_t row = 0; row < shares.size(); ++row) {
        shares[row] = std::max(0.0, (shares[row] / times_[row] - 1) / probe);
        total[row] += shares[row];
      }
    }
    // Where two paths are equally long, slowing either slows the whole, so the shares add up to
    // more than 1 and must be scaled down.
    for (Unknown& unknown : unknowns_) {
      for (std::size_t row = 0; row < total.size(); ++row) {
        unknown.shares[row] /= std::max(1.0, total[row]);
      }
    }
  }

  Vector times_from_shares(const Vector& slowdowns) const {
    Vector times = times_;
    for (std::size_t j = 0; j < unknowns_.size(); ++j) {
      const double growth = std::expm1(slowdowns[j] - unknowns_[j].slowdown);
      for (std::size_t row = 0; row < times.size(); ++row) {
        times[row] += times_[row] * unknowns_[j].shares[row] * growth;
      }
    }
    return times;
  }

  // The squares of these residuals add up to Cauchy's loss, under which an outlier has little
  // weight, plus a penalty for moving a parameter from its given value.
  Vector residuals(const Vector& times, const Vector& slowdowns, double scale) const {
    Vector all;
    for (std::size_t row = 0; row < times.size(); ++row) {
      const double relative = error(times, row) / scale;
      all.push_back(std::copysign(std::sqrt(2 * std::log1p(relative * relative)), relative));
    }
    for (const double slowdown : slowdowns) all.push_back(slowdown / prior_deviation);
    return all;
  }

  // Takes the longest step that the simulator confirms. False once there is little left to gain.
  bool step(double scale) {
    const Vector start = point();
    const auto loss = [&](const Vector& times, const Vector& slowdowns) {
      const Vector all = residuals(times, slowdowns, scale);
      return std::inner_product(all.begin(), all.end(), all.begin(), 0.0);
    };
    const double before = loss(times_, start);
    for (const double damping : {1.0, 4.0, 16.0, 64.0}) {
      const auto damped = [&](const Vector& slowdowns) {
        Vector all = residuals(times_from_shares(slowdowns), slowdowns, scale);
        for (std::size_t j = 0; j < start.size(); ++j) {
          all.push_back(damping * (slowdowns[j] - start[j]));
        }
        return all;
      };
      const Vector found = minimise(damped, start);
      const Vector times = simulator_.times(product_at(found));
      const double after = loss(times, found);
      if (after >= before) continue;
      times_ = times;
      for (std::size_t j = 0; j < found.size(); ++j) unknowns_[j].slowdown = found[j];
      return after < 0.99 * before;
    }
    return false;
  }

  Vector uncertainty() const {
    const double scale = 2 * noise();
    Columns jacobian;
    for (const Unknown& unknown : unknowns_) {
      Vector& column = jacobian.emplace_back(unknown.shares);
      for (std::size_t row = 0; row < column.size(); ++row) {
        column[row] /= std::hypot(scale, error(times_, row));
      }
    }
    return deviations(jacobian, prior_deviation);
  }

  const MeasurementSimulator& simulator_;
  std::vector<Unknown> unknowns_;
  Vector times_;
};

}  // namespace

double median(Vector values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

Fit fit(const MeasurementSimulator& simulator, const std::string& source) {
  if (simulator.measured().empty()) throw InputError("no measurements are left to fit");
  Fit result;
  Fitter fitter(simulator);
  fitter.converge(first_tolerance);
  fitter.drop_undetermined(result.undetermined);
  fitter.converge(0);
  fitter.finish(result, source);
  std::ranges::sort(result.undetermined);
  return result;
}

}  // namespace plait::calibrate
