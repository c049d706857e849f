#include "service/result_rows.hpp"

#include <nlohmann/json.hpp>

#include "service/check.hpp"
#include "service/confidence.hpp"

namespace plait {
namespace {

constexpr double gigabyte = 1e9;

Json group_rows(const Plan& plan, const PlanResult& result) {
  Json rows = Json::array();
  for (const GroupPlan& group : plan.groups) {
    const Seconds time = result.times[rows.size()];
    rows.push_back({{"ranks", group.team.size()},
                    {"bytes", group.calls.bytes()},
                    {"algorithm", group.choice.algorithm.name},
                    {"time_us", time * microseconds_per_second},
                    {"library", name(group.library)}});
  }
  return rows;
}

}  // namespace

HostUsage host_usage_of_row(std::span<const Plan> plans, bool check) {
  return check ? host_usage_of_check(plans.front()) : host_usage_of(plans);
}

Json simulated_row(const PlannedRow& planned, const Plan& plan, RowOptions options) {
  const auto [check, explain] = options;
  const auto [result, mismatch] = check ? simulate_and_check(plan) : CheckedResult{simulate(plan)};
  const Prediction& prediction = result.last;
  const GroupPlan& group = plan.groups[result.last_group];
  Json row = {{"op", name(group.collective.op)},
              {"ranks", prediction.ranks},
              {"bytes", prediction.bytes},
              {"dtype", name(group.collective.type)},
              {"requested", planned.algorithm},
              {"algorithm", prediction.algorithm},
              {"engine", name(prediction.engine)},
              {"time_us", prediction.time * microseconds_per_second},
              {"algbw_GBps", prediction.algorithm_bandwidth / gigabyte},
              {"busbw_GBps", prediction.bus_bandwidth / gigabyte},
              {"bound_us", prediction.bound * microseconds_per_second},
              {"bottleneck", prediction.bottleneck},
              {"approximate", prediction.approximate},
              {"library", name(prediction.library)}};
  const Confidence confidence = confidence_of(plan, result);
  row["low_us"] = confidence.low * microseconds_per_second;
  row["high_us"] = confidence.high * microseconds_per_second;
  row["validated"] = confidence.extrapolates.empty();
  row["confidence"] = verdict_of(confidence);
  if (check) row["check"] = mismatch ? "failed" : "passed";
  if (mismatch) row["mismatch"] = *mismatch;
  if (explain) row["reason"] = group.choice.reason;
  if (plan.groups.size() == 1) return row;
  row["groups"] = plan.groups.size();
  row["last_group"] = result.last_group;
  row["by_group"] = group_rows(plan, result);
  return row;
}

}  // namespace plait
