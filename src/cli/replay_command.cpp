#include <fmt/core.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/results_table.hpp"
#include "cli/sweep.hpp"
#include "cli/trace_flags.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "replay/replay.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"
#include "service/confidence.hpp"

namespace plait::cli {
namespace {

/// The part of the time in collectives that the vendor's library takes, from 0 to 1. For a step
/// without such time, it is 1 if `stock` was asked for.
double vendors_share(const std::string& algorithm, const replay::StepTimes& times) {
  Seconds all = 0;
  Seconds vendors = 0;
  for (const replay::Traffic& kind : times.traffic) {
    all += kind.time;
    if (kind.library == Library::vendor) vendors += kind.time;
  }
  if (all > 0) return vendors / all;
  return algorithm == "stock" ? 1 : 0;
}

Json step_row(const std::string& topology, const std::string& algorithm,
              const replay::StepTimes& times) {
  constexpr double milliseconds = 1e3;
  Json traffic = Json::array();
  for (const replay::Traffic& kind : times.traffic) {
    traffic.push_back({{"group", kind.group},
                       {"op", name(kind.op)},
                       {"calls", kind.calls},
                       {"time_ms", kind.time * milliseconds},
                       {"library", name(kind.library)}});
  }
  const double forwarded = vendors_share(algorithm, times);
  return {{"topology", topology},
          {"algorithm", algorithm},
          {"step_ms", times.step * milliseconds},
          {"compute_ms", times.compute * milliseconds},
          {"exposed_ms", times.exposed * milliseconds},
          {"exposed_percent", times.step > 0 ? 100 * times.exposed / times.step : 0.0},
          {"approximate", times.approximate},
          {"traffic", std::move(traffic)},
          {"library", name(forwarded > 0.5 ? Library::vendor : Library::plait)},
          {"vendor_percent", 100 * forwarded},
          {"low_ms", times.confidence.low * milliseconds},
          {"high_ms", times.confidence.high * milliseconds},
          {"confidence", verdict_of(times.confidence)}};
}

class ReplayCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("FILE", file_, "A step, or a model to generate one from, in YAML").required();
    options.add("-t,--topology", topologies_, "Where to run it; repeat it to compare several")
        .takes("TOPOLOGY");
    options.add("--product", product_, "What the servers of a rank table or hostfile are")
        .takes("NAME");
    options.add("--algo", algorithms_, "A comma list of auto, stock, deployed, best or names")
        .takes("NAMES");
    options.flag("--traffic", traffic_, "Also list the time of each group's collectives");
    options.flag("--print-step", print_step_, "Print the step of a model, to edit, and stop");
    add_simulator_flags(options, settings_);
    add_format(options, format_);
    trace_.declare(options);
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer(
        "Example: plait replay examples/replay/dense.yaml -t topologies/a2-512-rail.yaml");
  }

  Exit run() override {
    const std::string written = text::read_file(file_, text::largest_yaml);
    const std::string steps = replay::expand_model(written, file_);
    if (print_step_) {
      fmt::print("{}", steps);
      return Exit::success;
    }
    if (topologies_.empty()) throw InputError("--topology is required, as in -t cluster.yaml");
    const std::string source = steps == written ? file_ : "the step generated from " + file_;
    const auto workload = std::make_shared<const replay::Workload>(
        replay::workload_of(replay::parse_step(steps, source)));

    Settings settings = parse_settings(settings_);
    const std::vector<std::string> algorithms = parse_algorithms(algorithms_);
    std::deque<replay::Replay> replays;
    std::optional<Tracer> tracer;
    std::vector<SweepPoint> points;
    for (const std::string& topology : topologies_) {
      const Cluster cluster = apply_vendor_variables(load_cluster(topology, product_), settings_);
      for (const std::string& algorithm : algorithms) {
        settings.algorithm = algorithm;
        with_error_prefix(topology, [&] { replays.emplace_back(workload, cluster, settings); });
        const bool last = replays.size() == topologies_.size() * algorithms.size();
        if (last && !trace_.file.empty()) tracer = trace_.tracer(cluster);
        points.push_back(
            point_for(replays.back(), topology, algorithm, tracer ? &*tracer : nullptr));
      }
    }
    const SweepResults results = sweep(points, budget_);
    if (!results.finished().empty()) print_rows(results.finished());
    return results.status;
  }

 private:
  SweepPoint point_for(replay::Replay& replay, const std::string& topology,
                       const std::string& algorithm, Tracer* tracer) const {
    return {fmt::format("{}, {}", topology, algorithm), replay.cost(), [=, this, &replay] {
              replay::StepTimes times;
              const auto admit = [this](const HostUsage& cost) {
                Budget(budget_).spend("the collectives that overlap", cost);
              };
              const auto run = [&] { times = replay.run(tracer, admit); };
              tracer != nullptr ? trace_.write_after(*tracer, run) : run();
              return step_row(topology, algorithm, times);
            }};
  }

  void print_rows(const std::vector<Json>& rows) const {
    std::vector<Column> columns{{"topology", "topology"},     {"algorithm", "algorithm"},
                                {"step_ms", "step ms"},       {"compute_ms", "compute ms"},
                                {"exposed_ms", "exposed ms"}, {"exposed_percent", "exposed %", 1}};
    columns.push_back(approximate_column(rows));
    if (traffic_ || format_ == "json") columns.push_back({"traffic"});
    columns.insert(columns.end(), {{"library", "library"},
                                   {"vendor_percent", "vendor %", 1},
                                   {"low_ms", "low ms"},
                                   {"high_ms", "high ms"},
                                   {"confidence"}});
    print(Table(columns, rows), format_);
    if (!traffic_ || format_ != "table") return;
    for (const Json& row : rows) {
      const Table traffic({{"group", "group"},
                           {"op", "op"},
                           {"calls", "calls", 0},
                           {"time_ms", "time ms"},
                           {"library", "library"}},
                          row.at("traffic").get<std::vector<Json>>());
      fmt::print("\n{}, {}\n{}", row.at("topology").get<std::string>(),
                 row.at("algorithm").get<std::string>(), traffic.text());
    }
  }

  std::string file_;
  std::vector<std::string> topologies_;
  std::string product_;
  std::string algorithms_ = "auto";
  TraceFlags trace_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  bool traffic_ = false;
  bool print_step_ = false;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> make_replay_command() { return std::make_unique<ReplayCommand>(); }

}  // namespace plait::cli
