#include "calibrate/fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/base/arithmetic.hpp"
#include "core/topology/parameters.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

constexpr double widest_spread = 100;
// Once a run shows this much, no larger one need be simulated.
constexpr double clear_difference = 0.4;
// That of a parameter whose basis is `estimated`.
constexpr double estimate_spread = 2;
constexpr std::size_t fewest_rows_for_an_error = 5;
// A validated range also holds calls between the rows, whose times may be this uncertain.
constexpr double least_error = 1.15;

// Hardware is rarely much faster than its product, though wear and sharing can make it slower. The
// cost of software varies most.
bool has_moved_far(LocalFit& fit, std::size_t unknown) {
  const double factor = std::exp(fit.point()[unknown]);
  const bool is_far = fit.unknowns()[unknown].is_rate ? factor > 2 || factor < 1 / 1.5
                                                      : factor > 3 || factor < 1 / 3.0;
  return is_far && fit.effect(unknown, 0) > 0.25;
}

// The first suggested run in which the two products differ clearly, or nearly as much as in any.
std::optional<TestRun> deciding_run(const MeasurementSimulator& simulator, const Product& one,
                                    const Product& other) {
  std::map<Engine, int> uses;
  for (std::size_t row = 0; row < simulator.measured().size(); ++row)
    ++uses[simulator.call(row).engine];
  const Engine engine =
      std::ranges::max_element(uses, {}, [](auto use) { return use.second; })->first;
  std::optional<TestRun> found;
  double least_difference = 0.1;
  for (const TestRun& run : suggested_runs(simulator.cluster(), engine)) {
    if (least_difference > clear_difference) break;
    const Bytes smallest = std::max<Bytes>(smallest_test_size, 4 * Bytes(run.ranks()));
    const std::vector rows{run.row(smallest), run.row(2 * MiB), run.row(256 * MiB)};
    const MeasurementSimulator calls(simulator.cluster(), rows);
    const Vector ours = calls.times(one);
    const Vector theirs = calls.times(other);
    double difference = 0;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      difference = std::max(difference, std::abs(std::log(ours[row] / theirs[row])));
    }
    if (difference <= least_difference) continue;
    found = run;
    least_difference = 2 * difference;
  }
  return found;
}

void widen(Provenance& provenance, double spread) {
  provenance.basis = "estimated";
  provenance.spread = std::min(widest_spread, std::max(provenance.spread, spread));
}

void add_ambiguities(const Explanations& explanations, const std::string& source, Fit& fit) {
  const LocalFit& best = explanations.best;
  const auto name_of = [&](std::size_t unknown) { return best.unknowns()[unknown].name; };
  for (const Rival& rival : explanations.rivals) {
    for (const std::size_t j : rival.differing) {
      Provenance& provenance = fit.product.provenance[name_of(j)];
      widen(provenance, std::exp(std::abs(rival.point[j] - best.point()[j]) + 4 * best.noise()));
      provenance.source = source + ", which have another explanation";
    }
    const auto is_same = [&](const Ambiguity& known) {
      return known.parameter == name_of(rival.blamed) &&
             known.alternative == name_of(rival.alternative);
    };
    if (std::ranges::any_of(fit.ambiguities, is_same)) continue;
    const Product other = best.product_at(rival.point);
    fit.ambiguities.push_back({name_of(rival.blamed), name_of(rival.alternative), other,
                               deciding_run(best.simulator(), fit.product, other)});
  }
}

}  // namespace

Fit fit(const MeasurementSimulator& simulator, const std::string& source) {
  if (simulator.measured().empty()) throw InputError("no measurements are left to fit");
  Explanations explanations = explain(simulator);
  LocalFit& best = explanations.best;
  Fit result{best.product_at(best.point())};

  // The parameters that keep their values are uncertain too, and that widens the others' spreads.
  Vector priors;
  for (const Unknown& unknown : best.unknowns()) priors.push_back(unknown.prior);
  const Columns variances = covariance(best.jacobian(), priors);
  for (std::size_t j = 0; j < priors.size(); ++j) {
    const std::string& name = best.unknowns()[j].name;
    (best.is_free(j) ? result.fitted : result.undetermined).push_back(name);
    if (!best.is_free(j)) continue;
    // The errors of rows are not independent, so more rows do not make a parameter more certain
    // than a typical row is.
    const double spread = std::exp(2 * std::max(std::sqrt(variances[j][j]), best.noise()));
    result.product.provenance[name] = {"fitted", source, std::min(spread, widest_spread)};
    if (has_moved_far(best, j)) result.moved_far.push_back(name);
  }
  std::ranges::sort(result.undetermined);
  add_ambiguities(explanations, source, result);
  // A move that may have been another parameter's says nothing about the product.
  std::erase_if(result.moved_far, [&](const std::string& name) {
    return std::ranges::count(result.ambiguities, name, &Ambiguity::parameter) > 0;
  });

  Coverage coverage = coverage_of(explanations, variances);
  simulator.subset(coverage.rows).set_validated_range(result.product);
  result.gaps = std::move(coverage.gaps);
  return result;
}

void set_error_factors(const MeasurementSimulator& left_out, Product& product) {
  const Vector times = left_out.times(product);
  std::map<double*, Vector> factors;
  for (std::size_t row = 0; row < times.size(); ++row) {
    const TimedCall& call = left_out.call(row);
    Validated& range = product.validated[static_cast<int>(call.engine)];
    if (range.ops.empty()) continue;
    const double ratio = times[row] / left_out.measured()[row];
    factors[call.bytes < Validated::long_call ? &range.short_error : &range.long_error].push_back(
        std::max(ratio, 1 / ratio));
  }
  for (auto& [error, found] : factors) {
    if (found.size() < fewest_rows_for_an_error) continue;
    std::ranges::sort(found);
    const double most = found[found.size() * 95 / 100];
    *error = std::clamp(std::ceil(100 * most) / 100, least_error, widest_spread);
  }
}

void mark_as_estimates(Fit& fit, Product given) {
  fit.product.validated = {};
  fit.gaps.clear();
  const std::vector<Parameter> before = parameters_of(given);
  for (std::size_t index = 0; const Parameter& parameter : parameters_of(fit.product)) {
    const Parameter& old = before[index++];
    if (std::ranges::count(fit.fitted, parameter.name) == 0) continue;
    const double moved = std::exp(std::abs(std::log(*parameter.figure / *old.figure)));
    widen(fit.product.provenance[parameter.name], std::max(estimate_spread, moved));
  }
}

}  // namespace plait::calibrate
