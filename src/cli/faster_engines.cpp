#include "cli/faster_engines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "core/base/log.hpp"
#include "core/planner/estimate.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "service/result_rows.hpp"

namespace plait::cli {
namespace {

constexpr double factor_worth_telling = 2;
/// The user did not ask for these simulations, so the cost model replaces any that is longer.
constexpr Seconds longest_unasked_simulation = 0.1;

/// Consecutive sizes for which one mode is the fastest.
struct Gain {
  ExpansionMode mode;
  std::size_t last_size;
  Bytes from;
  Bytes to;
  double least;
  double most;
};

/// The expansion modes that the vendor documents for the chip, and that `stock` can time. HOST_TS
/// is left out, since it issues the tasks of HOST more slowly.
std::vector<ExpansionMode> modes_to_try(Chip chip) {
  if (!traits_of(chip).modes.are_modelled) return {};
  if (!traits_of(chip).primitives.host_launches_graphs)
    return {ExpansionMode::aiv, ExpansionMode::aicpu};
  return {ExpansionMode::aiv, ExpansionMode::host, ExpansionMode::aicpu};
}

/// Returns no_limit where the time is sure to exceed `limit`, or cannot be had cheaply.
Seconds quick_time(const Plan& plan, Seconds limit) {
  if (host_usage_of(plan).processor <= longest_unasked_simulation) return simulate(plan).last.time;
  const GroupPlan& group = plan.groups.front();
  // The cost model knows nothing of other groups, of faults, or of counts that ranks do not share.
  const Op op = group.collective.op;
  if (plan.groups.size() > 1 || !group.team.cluster().faults().empty() || op == Op::alltoallv ||
      is_point_to_point(op)) {
    return no_limit;
  }
  return Estimator(group.team, group.calls(0))
      .time(group.choice.algorithm, group.team.engine(), limit);
}

std::optional<Gain> gain_over(const Json& row, const Predictor& predictor,
                              const Collectives& collectives, std::size_t size) {
  const Seconds time = row.at("time_us").get<double>() / microseconds_per_second;
  const auto bytes = row.at("bytes").get<Bytes>();
  const Product& product = predictor.cluster().product();
  Seconds limit = time / factor_worth_telling;
  std::optional<Gain> gain;
  if (limit <= row.at("bound_us").get<double>() / microseconds_per_second) return gain;
  for (const ExpansionMode mode : modes_to_try(product.chip)) {
    const Engine engine = vendor_engine_for(product, mode, collectives.front().op);
    if (name(engine) == row.at("engine").get<std::string>()) continue;
    try {
      const Plan plan = predictor.stock_plan(collectives, mode);
      const auto runs_there = [&](const GroupPlan& group) { return group.team.engine() == engine; };
      if (std::ranges::none_of(plan.groups, runs_there)) continue;
      const Seconds other = quick_time(plan, limit);
      if (other <= 0 || other >= limit) continue;
      limit = other;
      gain = {mode, size, bytes, bytes, time / other, time / other};
    } catch (const Unsupported&) {
      continue;
    } catch (const JobFailure&) {
      continue;  // A fault stops it, so it is not faster.
    }
  }
  return gain;
}

std::string span_between(const std::string& from, const std::string& to) {
  return from == to ? from : fmt::format("{} to {}", from, to);
}

std::string describe_gain(const Gain& gain) {
  return fmt::format(
      "{} times as fast for {} with HCCL_OP_EXPANSION_MODE={}",
      span_between(fmt::format("{:.1f}", gain.least), fmt::format("{:.1f}", gain.most)),
      span_between(text::format_size(gain.from), text::format_size(gain.to)), name(gain.mode));
}

}  // namespace

void FasterEngines::compare_with(std::size_t size, const Json& row) {
  Json& fastest = fastest_.try_emplace(size, row).first->second;
  if (row.at("time_us").get<double>() < fastest.at("time_us").get<double>()) fastest = row;
}

void FasterEngines::warn() const {
  if (!log::enabled(log::Level::warn)) return;
  std::vector<Gain> gains;
  for (const auto& [size, row] : fastest_) {
    const std::optional<Gain> gain = gain_over(row, predictor_, sizes_[size], size);
    if (!gain) continue;
    if (gains.empty() || gains.back().mode != gain->mode || gains.back().last_size + 1 != size) {
      gains.push_back(*gain);
    }
    Gain& run = gains.back();
    run = {run.mode,
           size,
           std::min(run.from, gain->from),
           std::max(run.to, gain->to),
           std::min(run.least, gain->least),
           std::max(run.most, gain->most)};
  }
  std::string all;
  for (const Gain& gain : gains) all += (all.empty() ? "" : ", and ") + describe_gain(gain);
  if (!all.empty()) log::warn("the vendor's library would be {}", all);
}

}  // namespace plait::cli
