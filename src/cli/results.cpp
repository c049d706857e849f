#include "cli/results.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "api/confidence.hpp"
#include "core/text/units.hpp"

namespace plait::cli {

std::string Request::label() const {
  return fmt::format("{}, {}", algorithm, text::format_size(plans.front().calls.bytes()));
}

std::vector<Request> requests_for(const Predictor& predictor,
                                  std::span<const Collective> collectives,
                                  const std::vector<std::string>& algorithms) {
  std::vector<Request> requests;
  for (std::size_t size = 0; size < collectives.size(); ++size) {
    const Collective& collective = collectives[size];
    const auto add = [&](const std::string& name) {
      requests.push_back({size, name, predictor.plans(collective, name)});
    };
    for (const std::string& wanted : algorithms) {
      if (wanted != "all") {
        add(wanted);
        continue;
      }
      for (const Candidate& candidate : predictor.candidates(collective)) {
        const std::string& name = candidate.algorithm.name;
        if (!candidate.obstacle && std::ranges::count(algorithms, name) == 0) add(name);
      }
    }
  }
  return requests;
}

Json result_row(const Request& request, const Plan& plan, const Prediction& prediction) {
  constexpr double gigabyte = 1e9;
  Json row = Json::Object{{"op", name(plan.collective.op)},
                          {"ranks", prediction.ranks},
                          {"bytes", prediction.bytes},
                          {"dtype", name(plan.collective.type)},
                          {"requested", request.algorithm},
                          {"algorithm", prediction.algorithm},
                          {"engine", name(prediction.engine)},
                          {"time_us", prediction.time * microseconds},
                          {"algbw_GBps", prediction.algorithm_bandwidth / gigabyte},
                          {"busbw_GBps", prediction.bus_bandwidth / gigabyte},
                          {"bound_us", prediction.bound * microseconds},
                          {"bottleneck", prediction.bottleneck}};
  const auto [why, low, high] = confidence_of(plan, request.algorithm, prediction.time);
  row.set("low_us", low * microseconds);
  row.set("high_us", high * microseconds);
  row.set("validated", why.empty());
  row.set("confidence", why.empty() ? "validated" : "extrapolated: " + why);
  if (plan.groups.size() > 1) row.set("groups", plan.groups.size());
  return row;
}

Table results_table(std::span<const Json> rows) {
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
                              {"low_us", "low us"},
                              {"high_us", "high us"},
                              {"validated"},
                              {"confidence", "confidence"}};
  for (const Column& extra :
       std::vector<Column>{{"groups", "groups"}, {"check", "check"}, {"reason"}, {"candidates"}}) {
    if (!rows.empty() && !rows.front()[extra.key].is_null()) columns.push_back(extra);
  }
  return Table(std::move(columns), rows);
}

}  // namespace plait::cli
