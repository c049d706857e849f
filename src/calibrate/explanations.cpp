// A local fit is blind to a link that is not the bottleneck where it starts: the link's share is 0,
// so the fit slows another one instead. Therefore each parameter that the fit moved is put back in
// turn, and every other one is tried in its place. That search runs on a sample of the rows.
#include "calibrate/explanations.hpp"

#include <algorithm>
#include <boost/math/tools/toms748_solve.hpp>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

namespace plait::calibrate {
namespace {

constexpr double first_tolerance = 0.5;
// An unknown is determined if the rows reduce its standard deviation from the first to the second.
constexpr double undetermined_deviation = 0.7;
constexpr double largest_determined_deviation = 0.25;
// A change in a row's time that needs an explanation, and one that is too small to notice.
constexpr double notable_effect = 0.08;
constexpr double negligible_effect = 0.03;
constexpr std::size_t rows_to_come_near = 75;
constexpr std::size_t most_searches = 6;
// By how much a rival's losses may exceed the best one's. One row that is off by a third adds 8,
// and a parameter that is 2.2 prior deviations from its given value adds 5.
constexpr double row_loss_margin = 8;
constexpr double prior_loss_margin = 5;

// The errors of rows are not independent, so the margin grows with their number.
bool fits_as_well(const LocalFit& other, const LocalFit& best) {
  const double scale = 2 * std::min(best.noise(), other.noise());
  const double weight = std::max(1.0, static_cast<double>(best.times().size()) / 24);
  return other.row_loss(scale) < best.row_loss(scale) + row_loss_margin * std::sqrt(weight);
}

bool is_plausible(const LocalFit& other, const LocalFit& best) {
  return fits_as_well(other, best) && other.prior_loss() < best.prior_loss() + prior_loss_margin;
}

bool is_better(const LocalFit& other, const LocalFit& best) {
  const double scale = std::min(best.noise(least_noise / 4), other.noise(least_noise / 4));
  return other.loss(scale) < 0.98 * best.loss(scale);
}

// Puts back the parameters that the rows leave too uncertain, unless that changes a time by more
// than `largest_effect`. They go one at a time: if the rows show only the sum of two, fixing one
// determines the other.
LocalFit without_undetermined(LocalFit fit, double largest_effect) {
  const Columns jacobian = fit.jacobian();
  Vector point = fit.point();
  while (true) {
    std::vector<std::size_t> free;
    Columns columns;
    for (std::size_t j = 0; j < point.size(); ++j) {
      if (!fit.is_free(j)) continue;
      free.push_back(j);
      columns.push_back(jacobian[j]);
    }
    const Columns variances = covariance(columns, Vector(free.size(), undetermined_deviation));
    std::optional<std::pair<double, std::size_t>> worst;
    for (std::size_t at = 0; at < free.size(); ++at) {
      // If the rows push a cost towards 0, its logarithm is uncertain, yet its value is known well.
      const double doubt = std::sqrt(variances[at][at]) * std::min(1.0, std::exp(point[free[at]]));
      const double effect = fit.effect(free[at], 0);
      if (doubt < largest_determined_deviation || effect > largest_effect) continue;
      if (!worst || doubt - effect > worst->first) worst = {doubt - effect, free[at]};
    }
    if (!worst) break;
    fit.hold(worst->second);
    point[worst->second] = 0;
  }
  fit.move_to(std::move(point));
  fit.converge(0);
  return fit;
}

LocalFit settled(LocalFit fit, double tolerance) {
  fit.converge(tolerance);
  // The copies below then share these simulations.
  fit.shares();
  LocalFit fewest = without_undetermined(fit, std::numeric_limits<double>::infinity());
  // Two limits in series may both have to rise, though the rows cannot say which one binds.
  if (fits_as_well(fewest, fit)) return fewest;
  return without_undetermined(std::move(fit), negligible_effect);
}

// The first rounds only bring the parameters near, which a part of many rows does as well as all.
LocalFit first_fit(const MeasurementSimulator& simulator, const Rows& sampled) {
  Rows all(simulator.measured().size());
  if (all.size() < 2 * rows_to_come_near) return settled(LocalFit(simulator), first_tolerance);
  std::iota(all.begin(), all.end(), 0);
  Rows some = evenly_spaced(all, rows_to_come_near);
  some.insert(some.end(), sampled.begin(), sampled.end());
  const MeasurementSimulator part = simulator.subset(some);
  LocalFit near(part);
  near.converge(first_tolerance);
  return settled(LocalFit(simulator, near.point()), 0);
}

// The slowdown of one unknown at which the fit's only row is matched. Nothing if no plausible
// one gets half way there.
std::optional<double> slowdown_to_match(LocalFit fit, std::size_t unknown, double most_deviations) {
  const auto shortfall = [&](double slowdown) {
    Vector point = fit.point();
    point[unknown] = slowdown;
    fit.move_to(std::move(point));
    const double error = fit.errors().front();
    // The solver stops at an exact 0.
    return std::abs(error) < least_noise / 2 ? 0 : error;
  };
  const double low = fit.point()[unknown];
  const double high = most_deviations * fit.unknowns()[unknown].prior;
  if (high <= low) return std::nullopt;
  const double at_low = shortfall(low);
  const double at_high = shortfall(high);
  if (at_high < at_low / 2) return std::nullopt;
  if (at_high <= 0) return high;
  std::uintmax_t steps = 8;
  const auto is_close = [](double a, double b) { return b - a < least_noise; };
  // The slow end of the bracket is the one at which the unknown is sure to have a share.
  return boost::math::tools::toms748_solve(shortfall, low, high, at_low, at_high, is_close, steps)
      .second;
}

// The fits that each slow a single unknown, and so come closer than `start`. The best is first.
std::vector<LocalFit> single_jumps(const LocalFit& start, double most_deviations) {
  const Vector errors = start.errors();
  // Only the rows that are missed by most count, since others may be slow for other reasons.
  const double limit = std::min(-notable_effect, std::ranges::min(errors) / 2);
  Rows too_fast;
  for (std::size_t row = 0; row < errors.size(); ++row) {
    if (errors[row] < limit) too_fast.push_back(row);
  }
  if (too_fast.empty()) return {};
  // The middle one of them stands for all.
  std::ranges::stable_sort(too_fast, {}, [&](std::size_t row) { return errors[row]; });
  const Rows typical{too_fast[too_fast.size() / 2]};
  const MeasurementSimulator one_row = start.simulator().subset(typical);
  const LocalFit missed = start.on_subset(one_row, typical);
  std::vector<LocalFit> jumps;
  for (std::size_t j = 0; j < start.unknowns().size(); ++j) {
    if (!start.is_free(j) || !missed.is_free(j)) continue;
    const std::optional<double> slowdown = slowdown_to_match(missed, j, most_deviations);
    if (!slowdown) continue;
    Vector point = start.point();
    point[j] = *slowdown;
    LocalFit jumped = start;
    jumped.move_to(std::move(point));
    if (jumped.loss(notable_effect) < start.loss(notable_effect))
      jumps.push_back(std::move(jumped));
  }
  std::ranges::stable_sort(jumps, {}, [](const LocalFit& fit) { return fit.loss(notable_effect); });
  return jumps;
}

// Explanations of the sample that leave `held` as the topology has it, and are about as good as the
// best. Without `held`, those of the rows that the best one misses.
Columns search(const LocalFit& best_on_sample, std::optional<std::size_t> held) {
  LocalFit start = best_on_sample;
  if (held) {
    Vector point = start.point();
    point[*held] = 0;
    start.hold(*held);
    start.move_to(std::move(point));
  }
  const double most_deviations =
      std::clamp(std::sqrt(best_on_sample.prior_loss() + prior_loss_margin), 3.0, 5.0);
  std::vector<LocalFit> fits = single_jumps(start, most_deviations);
  if (fits.empty() && held) fits.push_back(std::move(start));
  if (fits.empty()) return {};
  // Only the most promising one is refined, and only in the unknowns that matter to it.
  LocalFit& first = fits.front();
  const Columns shares = first.shares();
  for (std::size_t j = 0; j < shares.size(); ++j) {
    if (std::ranges::max(shares[j]) < notable_effect && first.point()[j] == 0) first.hold(j);
  }
  first.converge(notable_effect);
  Columns points;
  for (const LocalFit& fit : fits) {
    if (is_better(fit, best_on_sample) || is_plausible(fit, best_on_sample))
      points.push_back(fit.point());
  }
  return points;
}

// Of the unknowns that are not yet `tried`, the one whose move matters most.
std::optional<std::size_t> most_moved(LocalFit& fit, const std::set<std::size_t>& tried) {
  std::optional<std::size_t> found;
  double most = notable_effect;
  for (std::size_t j = 0; j < fit.point().size(); ++j) {
    if (const double effect = fit.effect(j, 0); !tried.contains(j) && effect > most) {
      most = effect;
      found = j;
    }
  }
  return found;
}

// Nothing unless each of the two explanations moves a parameter that the other does not.
std::optional<Rival> as_rival(LocalFit& best, LocalFit other) {
  Rival rival{other.point()};
  double blamed_effect = notable_effect;
  double alternative_effect = negligible_effect;
  int found = 0;
  for (std::size_t j = 0; j < rival.point.size(); ++j) {
    const double ours = best.point()[j];
    const double theirs = rival.point[j];
    if (std::abs(ours - theirs) < notable_effect) continue;
    const bool is_ours = std::abs(ours) > std::abs(theirs);
    const double effect = is_ours ? best.effect(j, theirs) : other.effect(j, ours);
    if (effect > negligible_effect) rival.differing.push_back(j);
    double& most = is_ours ? blamed_effect : alternative_effect;
    if (effect <= most) continue;
    most = effect;
    (is_ours ? rival.blamed : rival.alternative) = j;
    found |= is_ours ? 1 : 2;
  }
  return found == 3 ? std::optional(rival) : std::nullopt;
}

}  // namespace

Explanations explain(const MeasurementSimulator& simulator) {
  const Rows sampled = simulator.sample();
  const MeasurementSimulator sample = simulator.subset(sampled);
  LocalFit best = first_fit(simulator, sampled);
  std::vector<LocalFit> others;
  std::set<std::size_t> tried;
  // The first search holds nothing. It is repeated for as long as it finds something better.
  std::optional<std::size_t> held;
  for (std::size_t searches = 0; searches < most_searches; ++searches) {
    bool has_improved = false;
    for (const Vector& point : search(best.on_subset(sample, sampled), held)) {
      others.emplace_back(simulator, point);
      if (!has_improved && is_better(others.back(), best)) {
        LocalFit refitted = settled(others.back(), 0);
        has_improved = is_better(refitted, best);
        if (has_improved) others.back() = std::exchange(best, std::move(refitted));
      }
    }
    if (has_improved && !held) continue;
    held = most_moved(best, tried);
    if (!held) break;
    tried.insert(*held);
  }
  Explanations result{std::move(best)};
  for (LocalFit& other : others) {
    if (!is_plausible(other, result.best)) continue;
    if (auto rival = as_rival(result.best, std::move(other))) result.rivals.push_back(*rival);
  }
  return result;
}

}  // namespace plait::calibrate
