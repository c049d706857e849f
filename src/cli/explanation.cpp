#include "cli/explanation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/table.hpp"
#include "core/text/units.hpp"
#include "plait/error.hpp"
#include "service/result_rows.hpp"

namespace plait::cli {
namespace {

/// The user did not name these algorithms, so none is simulated if that would take longer.
constexpr Seconds longest_candidate_simulation = 30;

/// Its time in microseconds, or the message of the fault that stopped it.
Json simulate_candidate(const Plan& plan) {
  try {
    return simulate(plan).last.time * microseconds_per_second;
  } catch (const JobFailure& failure) {
    return failure.what();
  }
}

}  // namespace

Explanation::Explanation(const Predictor& predictor, const Collectives& collectives,
                         std::vector<SweepPoint>& points) {
  for (const Candidate& candidate : predictor.candidates(collectives)) {
    const std::string& name = candidate.algorithm.name;
    Entry& entry = entries_.emplace_back();
    entry.known["algorithm"] = name;
    if (candidate.obstacle) {
      entry.known["note"] = "ruled out: " + *candidate.obstacle;
      continue;
    }
    entry.known["estimate_us"] = candidate.estimate * microseconds_per_second;
    const PlannedRow planned{0, name, {predictor.plan(collectives, name)}};
    const HostUsage cost = host_usage_of(planned.plans);
    if (cost.processor > longest_candidate_simulation) {
      entry.known["note"] = "slow to simulate: name it in --algo for its time";
      continue;
    }
    entry.point = points.size();
    points.push_back({planned.label(), cost,
                      [plan = planned.plans.front()] { return simulate_candidate(plan); }});
  }
}

Json Explanation::candidates(const SweepResults& results) const {
  std::vector<Json> list;
  for (const Entry& entry : entries_) {
    Json& candidate = list.emplace_back(entry.known);
    if (!entry.point || !results.values[*entry.point]) continue;
    const Json& outcome = *results.values[*entry.point];
    candidate[outcome.is_string() ? "note" : "time_us"] = outcome;
  }
  std::ranges::stable_sort(list, {},
                           [](const Json& candidate) { return candidate.value("time_us", never); });
  return list;
}

std::string explain_for_people(std::span<const Json> rows) {
  std::string page;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Json& row = rows[index];
    const auto bytes = row.at("bytes").get<Bytes>();
    if (index == 0 || rows[index - 1].at("bytes") != bytes) {
      page +=
          fmt::format("\n{} of {}\n", row.at("op").get<std::string>(), text::format_size(bytes));
      page += Table({{"algorithm", "candidate"},
                     {"time_us", "time us"},
                     {"estimate_us", "estimate us"},
                     {"note", "note"}},
                    row.at("candidates").get<std::vector<Json>>())
                  .text();
    }
    if (row.at("requested") == row.at("algorithm")) continue;
    page +=
        fmt::format("{} picks {}: {}\n", row.at("requested").get<std::string>(),
                    row.at("algorithm").get<std::string>(), row.at("reason").get<std::string>());
  }
  return page;
}

}  // namespace plait::cli
