#include "cli/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/results.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::cli {
namespace {

/// An also-ran is not worth a longer wait.
constexpr Seconds patience = 30;

/// Its time, or else what stopped it.
Json simulate_candidate(const Plan& plan) {
  try {
    return simulate(plan).last.time * microseconds;
  } catch (const JobFailure& failure) {
    return failure.what();
  }
}

}  // namespace

Explanation::Explanation(const Predictor& predictor, const Collectives& collectives,
                         std::vector<Point>& points) {
  for (const Candidate& candidate : predictor.candidates(collectives)) {
    const std::string& name = candidate.algorithm.name;
    Entry& entry = entries_.emplace_back(Json::Object{{"algorithm", name}});
    if (candidate.obstacle) {
      entry.known.set("note", "ruled out: " + *candidate.obstacle);
      continue;
    }
    entry.known.set("estimate_us", candidate.estimate * microseconds);
    const Request request{0, name, {predictor.plan(collectives, name)}};
    const HostUsage cost = host_usage_of(request.plans);
    if (cost.processor > patience) {
      entry.known.set("note", "slow to simulate: name it in --algo for its time");
      continue;
    }
    entry.point = points.size();
    points.push_back({request.label(), cost,
                      [plan = request.plans.front()] { return simulate_candidate(plan); }});
  }
}

Json::Array Explanation::candidates(const SweepResults& results) const {
  Json::Array list;
  for (const Entry& entry : entries_) {
    Json& candidate = list.emplace_back(entry.known);
    if (!entry.point || !results.values[*entry.point]) continue;
    const Json& outcome = *results.values[*entry.point];
    candidate.set(std::holds_alternative<std::string>(outcome.value) ? "note" : "time_us", outcome);
  }
  std::ranges::stable_sort(list, {}, [](const Json& candidate) {
    return candidate["time_us"].is_null() ? never : candidate["time_us"].number();
  });
  return list;
}

std::string explain_for_people(std::span<const Json> rows) {
  std::string page;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Json& row = rows[index];
    const double bytes = row["bytes"].number();
    if (index == 0 || rows[index - 1]["bytes"].number() != bytes) {
      page += fmt::format("\n{} of {}\n", row["op"].text(),
                          text::format_size(static_cast<Bytes>(bytes)));
      page += Table({{"algorithm", "candidate"},
                     {"time_us", "time us"},
                     {"estimate_us", "estimate us"},
                     {"note", "note"}},
                    row["candidates"].array())
                  .text();
    }
    if (row["requested"].text() == row["algorithm"].text()) continue;
    page += fmt::format("{} picks {}: {}\n", row["requested"].text(), row["algorithm"].text(),
                        row["reason"].text());
  }
  return page;
}

}  // namespace plait::cli
