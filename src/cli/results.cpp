#include "cli/results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/units.hpp"
#include "service/check.hpp"
#include "service/confidence.hpp"

namespace plait::cli {
namespace {

constexpr double gigabyte = 1e9;

Json::Array group_rows(const Plan& plan, const Forecast& forecast) {
  Json::Array rows;
  for (const Plan::Group& group : plan.groups) {
    const Seconds time = forecast.times[rows.size()];
    rows.emplace_back(Json::Object{{"ranks", group.team.size()},
                                   {"bytes", group.calls.bytes()},
                                   {"algorithm", group.choice.algorithm.name},
                                   {"time_us", time * microseconds},
                                   {"library", name(group.library)}});
  }
  return rows;
}

}  // namespace

std::string Request::label() const {
  return fmt::format("{}, {}", algorithm,
                     text::format_size(plans.front().groups.front().calls.bytes()));
}

std::vector<Request> requests_for(const Predictor& predictor, std::span<const Collectives> sizes,
                                  const std::vector<std::string>& algorithms, Budget budget,
                                  const std::function<HostUsage(std::span<const Plan>)>& cost) {
  std::vector<Request> requests;
  for (std::size_t size = sizes.size(); size-- > 0;) {
    const Collectives& collectives = sizes[size];
    const auto add = [&](const std::string& name) {
      Request request{size, name, predictor.plans(collectives, name)};
      request.cost = cost(request.plans);
      budget.spend(request.label(), request.cost);
      requests.push_back(std::move(request));
    };
    for (const std::string& wanted : algorithms) {
      if (wanted != "all") {
        add(wanted);
        continue;
      }
      for (const Candidate& candidate : predictor.candidates(collectives, Estimates::unwanted)) {
        const std::string& name = candidate.algorithm.name;
        if (!candidate.obstacle && std::ranges::count(algorithms, name) == 0) add(name);
      }
    }
  }
  std::ranges::stable_sort(requests, {}, &Request::size);
  return requests;
}

HostUsage cost_of_row(std::span<const Plan> plans, bool check) {
  return check ? cost_of_check(plans.front()) : host_usage_of(plans);
}

Json simulated_row(const Request& request, const Plan& plan, RowOptions options) {
  const auto [check, explain] = options;
  const auto [forecast, mismatch] = check ? simulate_and_check(plan) : Checked{simulate(plan)};
  const Prediction& prediction = forecast.last;
  const Plan::Group& group = plan.groups[forecast.last_group];
  Json row = Json::Object{{"op", name(group.collective.op)},
                          {"ranks", prediction.ranks},
                          {"bytes", prediction.bytes},
                          {"dtype", name(group.collective.type)},
                          {"requested", request.algorithm},
                          {"algorithm", prediction.algorithm},
                          {"engine", name(prediction.engine)},
                          {"time_us", prediction.time * microseconds},
                          {"algbw_GBps", prediction.algorithm_bandwidth / gigabyte},
                          {"busbw_GBps", prediction.bus_bandwidth / gigabyte},
                          {"bound_us", prediction.bound * microseconds},
                          {"bottleneck", prediction.bottleneck},
                          {"approximate", prediction.approximate},
                          {"library", name(prediction.library)}};
  const auto [why, low, high] = confidence_of(plan, group, prediction.time);
  row.set("low_us", low * microseconds);
  row.set("high_us", high * microseconds);
  row.set("validated", why.empty());
  row.set("confidence", why.empty() ? "validated" : "extrapolated: " + why);
  if (check) row.set("check", mismatch ? "failed" : "passed");
  if (mismatch) row.set("mismatch", *mismatch);
  if (explain) row.set("reason", group.choice.reason);
  if (plan.groups.size() == 1) return row;
  row.set("groups", plan.groups.size());
  row.set("last_group", forecast.last_group);
  row.set("by_group", group_rows(plan, forecast));
  return row;
}

Column approximate_column(std::span<const Json> rows) {
  const bool any = std::ranges::any_of(
      rows, [](const Json& row) { return std::get<bool>(row["approximate"].value); });
  return {"approximate", any ? "approximate" : ""};
}

Table results_table(std::span<const Json> rows, std::string_view format) {
  const bool says_more = std::ranges::any_of(
      rows, [](const Json& row) { return row["requested"].text() != row["algorithm"].text(); });
  std::vector<Column> columns{{"op"},
                              {"ranks"},
                              {.key = "bytes", .heading = "size", .is_size = true},
                              {"dtype"},
                              {"requested", says_more ? "asked" : ""},
                              {"algorithm", "algorithm"},
                              {"engine", "engine"},
                              {"time_us", "time us"},
                              {"algbw_GBps", "algbw GB/s"},
                              {"busbw_GBps", "busbw GB/s"},
                              {"bound_us", "bound us"},
                              {"bottleneck", "bottleneck"},
                              approximate_column(rows),
                              {"low_us", "low us"},
                              {"high_us", "high us"},
                              {"validated"},
                              {"confidence", "confidence"}};
  for (const Column& extra : std::vector<Column>{{"groups", "groups"},
                                                 {"last_group", "last"},
                                                 {"by_group"},
                                                 {"check", "check"},
                                                 {"reason"},
                                                 {"candidates"}}) {
    if (!rows.empty() && !rows.front()[extra.key].is_null()) columns.push_back(extra);
  }
  // People read it with the algorithm. Programs may count on the places of the other columns.
  const auto place =
      format == "table" ? std::ranges::find(columns, "algorithm", &Column::key) : columns.end();
  columns.insert(place, {"library", "library"});
  return Table(std::move(columns), rows);
}

}  // namespace plait::cli
