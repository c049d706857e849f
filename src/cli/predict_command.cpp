#include <fmt/core.h>

#include <cstdio>

#include "cli/commands.hpp"
#include "cli/explanation.hpp"
#include "cli/faster_engines.hpp"
#include "cli/flags.hpp"
#include "cli/report/inspection.hpp"
#include "cli/report/report.hpp"
#include "cli/results.hpp"
#include "cli/sweep.hpp"
#include "cli/trace_flags.hpp"
#include "core/text/file.hpp"
#include "service/predictor.hpp"

namespace plait::cli {
namespace {

class PredictCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    collective_.declare(options);
    algorithms_.declare(options);
    groups_.declare(options);
    options.add("--iters", iterations_, "Report the mean of N calls issued back to back")
        .at_least(1);
    options.flag("--check", check_, "Move real data and compare it with a reference");
    options.flag("--exact", exact_, "Turn off every simulation shortcut");
    options.flag("--explain", explain_, "List the candidates, their times and their obstacles");
    add_format(options, format_);
    options.add("--report", report_, "Write a page of charts, links and critical paths")
        .writes("FILE.html");
    trace_.declare(options);
    settings_.declare(options);
    sweep_.declare(options);
    options.footer("Example: plait predict -t atlas-800t-a2 --op allreduce --bytes 1KiB:1GiB");
  }

  Exit run() override {
    const Cluster cluster = topology_.load();
    Settings settings = settings_.settings();
    settings.iterations = iterations_;
    settings.exact = exact_;
    const Predictor predictor(cluster, settings, groups_.members(cluster));
    const std::vector<Collectives> sizes = collective_.collectives(predictor.ranks());
    const auto cost = [this](std::span<const Plan> plans) { return cost_of_row(plans, check_); };
    const std::vector<Request> requests =
        requests_for(predictor, sizes, algorithms_.names(), Budget(sweep_), cost);

    std::vector<Point> points;
    points.reserve(requests.size());
    for (const Request& request : requests) points.push_back(point_for(request, sizes.size()));
    if (!trace_.file.empty() && !requests.empty())
      points.push_back(trace_point(requests.back(), cluster));
    std::vector<Explanation> explanations;
    for (const Collectives& collectives : sizes) {
      if (explain_) explanations.emplace_back(predictor, collectives, points);
    }
    const SweepResults results = sweep(points, sweep_);

    std::vector<Json> rows;
    FasterEngines faster(predictor, sizes);
    bool passed = true;
    for (std::size_t index = 0; index < requests.size(); ++index) {
      if (!results.values[index]) continue;
      Json& row = rows.emplace_back(*results.values[index]);
      faster.compare_with(requests[index].size, row);
      if (explain_) row.set("candidates", explanations[requests[index].size].candidates(results));
      if (row["mismatch"].is_null()) continue;
      fmt::print(stderr, "plait: {}: {}\n", points[index].label, row["mismatch"].text());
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
  Point point_for(const Request& request, std::size_t sizes) const {
    const bool inspected = !report_.empty() && request.size + 1 == sizes;
    return {request.label(), request.cost,
            [this, &request, inspected] { return row_for(request, inspected); }};
  }

  Point trace_point(const Request& request, const Cluster& cluster) const {
    return {"the trace of " + request.label(),
            host_usage_of(request.plans.front(), sim::Extent::every_task),
            [this, &request, tracer = trace_.tracer(cluster)]() mutable {
              trace_.write_after(tracer, [&] { trace(fastest(request.plans), tracer); });
              return Json();
            }};
  }

  Json row_for(const Request& request, bool inspected) const {
    const Plan plan = fastest(request.plans);
    Json row = simulated_row(request, plan, {.check = check_, .explain = explain_});
    if (inspected) row.set("inspection", inspect(plan));
    return row;
  }

  TopologyFlags topology_;
  CollectiveFlags collective_;
  AlgorithmFlag algorithms_;
  GroupFlags groups_;
  SettingsFlags settings_;
  SweepFlags sweep_;
  TraceFlags trace_;
  int iterations_ = 1;
  bool check_ = false;
  bool exact_ = false;
  bool explain_ = false;
  std::string format_;
  std::string report_;
};

}  // namespace

std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace plait::cli
