// A simulated time is a sum along the critical path, of durations and of bytes over rates. Until
// that path changes, it is linear in the cost of each figure. So each round simulates once for each
// figure, to learn its share in every row, and the solver works on those shares alone.
#include "calibrate/fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/error.hpp"
#include "service/confidence.hpp"

namespace plait::calibrate {
namespace {

// The unknowns are logarithms of how much slower each figure is than it was given.
constexpr double prior_deviation = 0.7;
constexpr double largest_determined_deviation = 0.25;
// No row is trusted beyond this, however well the model fits.
constexpr double least_noise = 0.02;
constexpr double probe = 0.05;
constexpr double first_tolerance = 0.5;
constexpr int most_rounds = 8;

class Fitter {
 public:
  explicit Fitter(const Model& model) : model_(model), times_(model.times(model.product())) {
    Product product = model.product();
    for (const Parameter& parameter : parameters_of(product)) {
      if (parameter.figure == nullptr || *parameter.figure == 0) continue;
      if (*parameter.figure != unlimited_rate) figures_.push_back({parameter.name});
    }
  }

  // Errors up to `tolerance` count in full at first, or else the rows that a bad guess misses by
  // far would pass for outliers.
  void converge(double tolerance) {
    for (int round = 0; round < most_rounds && !figures_.empty(); ++round, tolerance /= 2) {
      learn_shares();
      const double scale = std::max(least_noise, noise() / 2);
      if (!step(std::max(scale, tolerance)) && tolerance <= scale) return;
    }
  }

  // One at a time, since of two figures that only act together, one can be fitted.
  void drop_undetermined(std::vector<std::string>& dropped) {
    while (!figures_.empty()) {
      Vector doubt = uncertainty();
      // A cost that the rows push towards nothing is known well, if not as a ratio.
      for (std::size_t j = 0; j < doubt.size(); ++j) {
        doubt[j] *= std::min(1.0, std::exp(figures_[j].slowdown));
      }
      const auto worst = std::ranges::max_element(doubt);
      if (*worst < largest_determined_deviation) break;
      const auto figure = figures_.begin() + (worst - doubt.begin());
      dropped.push_back(figure->name);
      figures_.erase(figure);
    }
    times_ = model_.times(product_at(point()));
  }

  void finish(Fit& fit, const std::string& source) const {
    fit.product = product_at(point());
    model_.validate(fit.product);
    if (figures_.empty()) return;
    const Vector deviation = uncertainty();
    for (std::size_t j = 0; j < figures_.size(); ++j) {
      // Rows are not independent, so many of them make a figure no surer than the typical row.
      const double spread = std::exp(2 * std::max(deviation[j], noise()));
      fit.product.provenance[figures_[j].name] = {"fitted", source, std::min(spread, 100.0)};
      fit.fitted.push_back(figures_[j].name);
    }
  }

 private:
  struct Figure {
    std::string name;
    double slowdown = 0;
    /// The part of each row's time that it accounts for.
    Vector shares{};
  };

  Vector point() const {
    Vector slowdowns(figures_.size());
    std::ranges::transform(figures_, slowdowns.begin(), &Figure::slowdown);
    return slowdowns;
  }

  Product product_at(const Vector& slowdowns) const {
    Product product = model_.product();
    const std::vector<Parameter> parameters = parameters_of(product);
    for (std::size_t j = 0; j < figures_.size(); ++j) {
      slow_down(*std::ranges::find(parameters, figures_[j].name, &Parameter::name),
                std::exp(slowdowns[j]));
    }
    return product;
  }

  double error(const Vector& times, std::size_t row) const {
    return std::log(times[row] / model_.measured()[row]);
  }

  double noise() const {
    Vector errors(times_.size());
    for (std::size_t row = 0; row < errors.size(); ++row)
      errors[row] = std::abs(error(times_, row));
    return std::max(least_noise, median(errors));
  }

  void learn_shares() {
    Vector total(times_.size());
    for (std::size_t j = 0; j < figures_.size(); ++j) {
      Vector probed = point();
      probed[j] += std::log1p(probe);
      Vector& shares = figures_[j].shares;
      shares = model_.times(product_at(probed), figures_[j].name, times_);
      for (std::size_t row = 0; row < shares.size(); ++row) {
        shares[row] = std::max(0.0, (shares[row] / times_[row] - 1) / probe);
        total[row] += shares[row];
      }
    }
    // Where two paths tie, each claims the whole time.
    for (Figure& figure : figures_) {
      for (std::size_t row = 0; row < total.size(); ++row) {
        figure.shares[row] /= std::max(1.0, total[row]);
      }
    }
  }

  Vector times_from_shares(const Vector& slowdowns) const {
    Vector times = times_;
    for (std::size_t j = 0; j < figures_.size(); ++j) {
      const double growth = std::expm1(slowdowns[j] - figures_[j].slowdown);
      for (std::size_t row = 0; row < times.size(); ++row) {
        times[row] += times_[row] * figures_[j].shares[row] * growth;
      }
    }
    return times;
  }

  // Their squares add up to Cauchy's loss, under which an outlier hardly pulls, and to the prior.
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
      const Vector times = model_.times(product_at(found));
      const double after = loss(times, found);
      if (after >= before) continue;
      times_ = times;
      for (std::size_t j = 0; j < found.size(); ++j) figures_[j].slowdown = found[j];
      return after < 0.99 * before;
    }
    return false;
  }

  Vector uncertainty() const {
    const double scale = 2 * noise();
    Columns jacobian;
    for (const Figure& figure : figures_) {
      Vector& column = jacobian.emplace_back(figure.shares);
      for (std::size_t row = 0; row < column.size(); ++row) {
        column[row] /= std::hypot(scale, error(times_, row));
      }
    }
    return deviations(jacobian, prior_deviation);
  }

  const Model& model_;
  std::vector<Figure> figures_;
  Vector times_;
};

}  // namespace

double median(Vector values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

Fit fit(const Model& model, const std::string& source) {
  if (model.measured().empty()) throw InputError("no measurements are left to fit");
  Fit result;
  Fitter fitter(model);
  fitter.converge(first_tolerance);
  fitter.drop_undetermined(result.undetermined);
  fitter.converge(0);
  fitter.finish(result, source);
  std::ranges::sort(result.undetermined);
  return result;
}

}  // namespace plait::calibrate
