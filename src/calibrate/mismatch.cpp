#include "calibrate/mismatch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/text/escape.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

// The model's own median errors on real timings are up to 15%, and twice that for a single run.
constexpr double largest_median_error = 0.25;
constexpr double largest_run_error = 0.4;
// Fewer rows may all be outliers.
constexpr std::size_t fewest_rows_to_judge = 3;
constexpr std::size_t most_assumptions = 3;

// Half and twice the measured time are equally wrong.
double factor_error(double time, double measured) {
  return std::max(time / measured, measured / time) - 1;
}

double unfitted_error(const Cluster& cluster, std::span<const Measurement> rows) try {
  Vector errors = MeasurementSimulator(cluster, rows).times(cluster.product());
  for (std::size_t row = 0; row < rows.size(); ++row)
    errors[row] = factor_error(errors[row], rows[row].time);
  return median(errors);
} catch (const InputError&) {
  return std::numeric_limits<double>::infinity();
}

// As many servers of another product as the rows need.
Cluster cluster_for(const Product& product, std::span<const Measurement> rows) {
  int servers = 1;
  for (const Measurement& row : rows) {
    const auto needed = static_cast<int>(divide_up(row.ranks, product.npus_per_server));
    servers = std::max({servers, row.servers, needed});
  }
  return Cluster(product, servers);
}

}  // namespace

std::optional<std::string> large_error(std::span<const Measurement> rows, const Vector& times) {
  Vector all;
  Vector long_calls;
  // The fit takes a run that disagrees with the others for outliers, so each is judged alone.
  std::map<std::tuple<std::string, int, int, const RunSettings*>, Vector> runs;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Measurement& row = rows[index];
    all.push_back(factor_error(times[index], row.time));
    if (row.bytes >= 16 * MiB) long_calls.push_back(all.back());
    runs[{row.file, row.ranks, row.servers, row.settings.get()}].push_back(all.back());
  }
  const auto report = [](const std::string& which, const Vector& errors) {
    return fmt::format("after the fit, {} are off by a median factor of {:.2f}", which,
                       1 + median(errors));
  };
  if (median(all) > largest_median_error) return report("the rows", all);
  if (long_calls.size() >= fewest_rows_to_judge && median(long_calls) > largest_median_error) {
    return report("the rows of 16 MiB and up", long_calls);
  }
  std::optional<std::string> worst;
  double most = largest_run_error;
  for (const auto& [run, errors] : runs) {
    if (errors.size() < fewest_rows_to_judge || median(errors) <= most) continue;
    most = median(errors);
    worst = report(fmt::format("the rows of {} ranks in {}", std::get<1>(run),
                               text::printable(std::get<0>(run))),
                   errors);
  }
  return worst;
}

std::vector<std::string> better_assumptions(const MeasurementSimulator& simulator,
                                            std::span<const Measurement> all_rows) {
  const Cluster& cluster = simulator.cluster();
  std::vector<Measurement> rows;
  for (const std::size_t row : simulator.sample()) rows.push_back(all_rows[row]);
  const double limit = std::min(largest_median_error, unfitted_error(cluster, rows) / 2);
  std::multimap<double, std::string> found;
  const auto consider = [&](const std::string& change, const Cluster& other, const auto& edit) {
    std::vector<Measurement> edited = rows;
    std::ranges::for_each(edited, edit);
    if (const double error = unfitted_error(other, edited); error < limit)
      found.emplace(error, change);
  };
  for (const Engine engine : all_engines) {
    consider(fmt::format("--engine {}", name(engine)), cluster,
             [&](Measurement& row) { row.engine = engine; });
  }
  for (const int iterations : {1, hccl_test_iterations}) {
    consider(fmt::format("--iters {}", iterations), cluster,
             [&](Measurement& row) { row.iterations = iterations; });
  }
  for (const std::string_view product : product_names()) {
    const Product& other = builtin_product(product);
    if (product == cluster.product().name || !traits_of(other.chip).is_real) continue;
    consider(fmt::format("the product {}", product), cluster_for(other, rows), [](Measurement&) {});
  }
  std::vector<std::string> changes;
  for (const auto& [error, change] : found) {
    if (changes.size() == most_assumptions) break;
    changes.push_back(fmt::format("{} (median error {:.0f}%)", change, 100 * error));
  }
  return changes;
}

}  // namespace plait::calibrate
