#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/explanation.hpp"
#include "cli/faster_engines.hpp"
#include "cli/flags.hpp"
#include "cli/report/inspection.hpp"
#include "cli/report/report.hpp"
#include "cli/results_table.hpp"
#include "cli/sweep.hpp"
#include "cli/trace_flags.hpp"
#include "core/text/file.hpp"
#include "service/result_rows.hpp"

namespace plait::cli {
namespace {

class PredictCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    add_collective_flags(options, collective_);
    add_algorithm_flag(options, algorithms_);
    add_group_flags(options, groups_);
    options.add("--iters", settings_.iterations, "Report the mean of N calls issued back to back")
        .at_least(1);
    options.flag("--sync", settings_.synchronised,
                 "Time one call as a program that waits for it does, with the host's wait");
    options.flag("--symmetric", settings_.symmetric,
                 "The buffers are registered as symmetric memory, on A3");
    options.flag("--check", check_, "Move real data and compare it with a reference");
    add_simulator_flags(options, settings_);
    options.flag("--explain", explain_, "List the candidates, their times and their obstacles");
    add_format(options, format_);
    options.add("--report", report_, "Write a page of charts, links and critical paths")
        .writes("FILE.html");
    trace_.declare(options);
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer("Example: plait predict -t atlas-800t-a2 --op allreduce --bytes 1KiB:1GiB");
  }

  Exit run() override {
    const Cluster cluster = apply_vendor_variables(topology_.load(), settings_);
    const PredictionRequest request{.settings = parse_settings(settings_),
                                    .groups = parse_members(groups_, cluster),
                                    .collective = parse_collective(collective_),
                                    .algorithms = parse_algorithms(algorithms_)};
    const auto cost = [this](std::span<const Plan> plans) {
      return host_usage_of_row(plans, check_);
    };
    const auto [predictor, sizes, planned_rows] =
        plan_request(cluster, request, Budget(budget_), cost);

    std::vector<SweepPoint> points;
    points.reserve(planned_rows.size());
    for (const PlannedRow& planned : planned_rows)
      points.push_back(point_for(planned, sizes.size()));
    if (!trace_.file.empty() && !planned_rows.empty())
      points.push_back(trace_point(planned_rows.back(), cluster));
    std::vector<Explanation> explanations;
    for (const Collectives& collectives : sizes) {
      if (explain_) explanations.emplace_back(predictor, collectives, points);
    }
    const SweepResults results = sweep(points, budget_);

    std::vector<Json> rows;
    FasterEngines faster(predictor, sizes);
    bool passed = true;
    for (std::size_t index = 0; index < planned_rows.size(); ++index) {
      if (!results.values[index]) continue;
      Json& row = rows.emplace_back(*results.values[index]);
      faster.compare_with(planned_rows[index].size, row);
      if (explain_) row["candidates"] = explanations[planned_rows[index].size].candidates(results);
      if (!row.contains("mismatch")) continue;
      fmt::print(stderr, "plait: {}: {}\n", points[index].label,
                 row.at("mismatch").get<std::string>());
      passed = false;
    }
    if (rows.empty() && results.status != Exit::success) return results.status;
    print(results_table(rows, format_), format_);
    if (explain_ && format_ == "table") fmt::print("{}", explain_for_people(rows));
    if (!report_.empty() && !rows.empty()) {
      text::write_atomically(report_, report(topology_.topology, cluster, rows));
    }
    std::fflush(stdout);
    if (results.status != Exit::interrupted) faster.warn();
    return std::max(results.status, passed ? Exit::success : Exit::failed);
  }

 private:
  SweepPoint point_for(const PlannedRow& planned, std::size_t sizes) const {
    const bool inspected = !report_.empty() && planned.size + 1 == sizes;
    return {planned.label(), planned.cost,
            [this, &planned, inspected] { return row_for(planned, inspected); }};
  }

  SweepPoint trace_point(const PlannedRow& planned, const Cluster& cluster) const {
    return {"the trace of " + planned.label(),
            host_usage_of(planned.plans.front(), sim::Extent::every_task),
            [this, &planned, tracer = trace_.tracer(cluster)]() mutable {
              trace_.write_after(tracer, [&] { trace(fastest(planned.plans), tracer); });
              return Json();
            }};
  }

  Json row_for(const PlannedRow& planned, bool inspected) const {
    const Plan plan = fastest(planned.plans);
    Json row = simulated_row(planned, plan, {.check = check_, .explain = explain_});
    if (inspected) row["inspection"] = inspect(plan);
    return row;
  }

  TopologyFlags topology_;
  CollectiveArguments collective_;
  std::string algorithms_ = "auto";
  GroupArguments groups_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  TraceFlags trace_;
  bool check_ = false;
  bool explain_ = false;
  std::string format_;
  std::string report_;
};

}  // namespace

std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace plait::cli
