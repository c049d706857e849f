// `plait replay`: the steps of one or several jobs, on each topology and with each algorithm.
#include <fmt/format.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"
#include "cli/report/step_page.hpp"
#include "cli/source_flags.hpp"
#include "cli/step_table.hpp"
#include "cli/sweep.hpp"
#include "cli/trace_flags.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "replay/jobs.hpp"
#include "replay/load/job_placement.hpp"
#include "replay/step_rows.hpp"
#include "replay/step_writer.hpp"

namespace plait::cli {
namespace {

void print_traffic(const Json& row, const std::string& label) {
  const Table traffic({{"group", "group"},
                       {"op", "op"},
                       {"calls", "calls", 0},
                       {"time_ms", "time ms"},
                       {"library", "library"}},
                      row.at("traffic").get<std::vector<Json>>());
  fmt::print("\n{}\n{}", text::printable(label), traffic.text());
}

class ReplayCommand : public Command {
 public:
  void declare(Options& options) override {
    options
        .add("FILE", paths_,
             "A step file, model, launch script, profile or trace; several run at once")
        .required();
    options.add("-t,--topology", topologies_, "Where to run it; repeat it to compare several")
        .takes("TOPOLOGY");
    options.add("--product", product_, "What the servers of a rank table or hostfile are")
        .takes("NAME");
    options
        .add("--algo", algorithms_,
             "A comma list of auto, stock, deployed, best or names; by default auto, or stock for "
             "a profile")
        .takes("NAMES");
    options.add("--data", data_, "Stretch or shrink it to so many data-parallel replicas")
        .at_least(1);
    options
        .add("--ranks", ranks_,
             "The ranks that a workload takes, as 0-7,16-23; give it once for each")
        .takes("LIST");
    source_.declare(options);
    options.add("--step", step_, "Which step of a profile").at_least(0);
    options.flag("--traffic", traffic_, "Also list the time of each group's collectives");
    options.flag("--print-step", print_step_,
                 "Print the workload as a step file, to edit, and stop");
    add_simulator_flags(options, settings_);
    add_format(options, format_);
    options.add("--report", report_, "Write a page with the breakdown, timeline and memory")
        .writes("FILE");
    trace_.declare(options);
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer(
        "Example: plait replay examples/replay/dense.yaml -t topologies/a2-512-rail.yaml");
  }

  Exit run() override {
    std::vector<replay::WorkloadFile> files(paths_.begin(), paths_.end());
    refuse_unused_options(files);
    if (print_step_) {
      print_step(files);
      return Exit::success;
    }
    if (topologies_.empty()) throw InputError("--topology is required, as in -t cluster.yaml");
    for (const std::string& topology : topologies_) add_points(files, topology);
    const SweepResults results = sweep(points_, budget_);
    std::vector<Json> rows;
    for (const Json& jobs : results.finished()) rows.insert(rows.end(), jobs.begin(), jobs.end());
    if (rows.empty()) return results.status;
    replay::add_ratios(rows);
    print_rows(rows);
    report_remarks(rows);
    if (!report_.empty()) {
      const StepPage page{fmt::format("Step of {}", fmt::join(paths_, " beside ")),
                          fmt::format("Simulated by Plait on {}.", fmt::join(topologies_, ", "))};
      text::write_atomically(report_, step_page(page, rows));
    }
    return results.status;
  }

 private:
  void refuse_unused_options(std::span<const replay::WorkloadFile> files) const {
    const bool has_flags = !source_.flags.empty() || !source_.variables.empty();
    if (has_flags && std::ranges::none_of(files, &replay::WorkloadFile::takes_flags)) {
      throw InputError("--flags and --set are for models and launch scripts");
    }
    if (step_ && std::ranges::none_of(files, &replay::WorkloadFile::has_steps)) {
      throw InputError("--step is for Ascend profiles");
    }
  }

  Cluster cluster_of(const std::string& topology) const {
    return apply_vendor_variables(load_cluster(topology, product_), settings_);
  }

  replay::SourceOptions options_for(std::optional<Cluster> cluster) const {
    replay::SourceOptions options = source_.options(std::move(cluster));
    options.data = data_;
    options.step = step_;
    return options;
  }

  void print_step(std::vector<replay::WorkloadFile>& files) const {
    if (files.size() > 1 || topologies_.size() > 1) {
      throw InputError("--print-step takes one workload, and at most one topology");
    }
    if (!files.front().step_text().empty() && !data_)
      return fmt::print("{}", files.front().step_text());
    const auto options = options_for(
        topologies_.empty() ? std::nullopt : std::optional(cluster_of(topologies_.front())));
    const replay::Source& source = [&]() -> const replay::Source& {
      const ReadingProgress shown(paths_.front());
      return files.front().read(options);
    }();
    fmt::print("{}", replay::write_step(source));
    report_remarks(Remarks{.warnings = source.figures.warnings});
  }

  void add_points(std::vector<replay::WorkloadFile>& files, const std::string& topology) {
    const Cluster cluster = cluster_of(topology);
    Settings settings = parse_settings(settings_);
    const replay::PlacedJobs jobs = [&] {
      const ReadingProgress shown(paths_.front());
      return replay::place_jobs(files, options_for(cluster), ranks_, settings.exact);
    }();
    const replay::Figures& first = jobs.figures.front();
    if (!settings.buffer_size) settings.buffer_size = first.buffer_size;
    const std::string usual = first.algorithm.empty() ? "auto" : first.algorithm;
    const std::vector<std::string> algorithms =
        parse_algorithms(algorithms_.empty() ? usual : algorithms_);
    for (const std::string& algorithm : algorithms) {
      settings.algorithm = algorithm;
      with_error_prefix(topology, [&] { mixes_.emplace_back(jobs.workloads, cluster, settings); });
      const bool last = &topology == &topologies_.back() && &algorithm == &algorithms.back();
      if (last && !trace_.file.empty()) tracer_ = trace_.tracer(cluster);
      replay::JobMix& mix = mixes_.back();
      points_.push_back({fmt::format("{}, {}", topology, algorithm), mix.cost(),
                         [=, this, &mix, figures = jobs.figures] {
                           return rows_of(simulate(mix, last), figures, topology, algorithm);
                         }});
    }
  }

  std::vector<replay::JobTimes> simulate(replay::JobMix& mix, bool may_trace) {
    const auto admit = [this](const HostUsage& cost) {
      Budget(budget_).spend("the collectives that overlap", cost);
    };
    if (!may_trace || !tracer_) return mix.run(nullptr, admit);
    std::vector<replay::JobTimes> times;
    trace_.write_after(*tracer_, [&] { times = mix.run(&*tracer_, admit); });
    return times;
  }

  Json rows_of(std::span<const replay::JobTimes> times, std::span<const replay::Figures> figures,
               const std::string& topology, const std::string& algorithm) const {
    Json rows = Json::array();
    for (std::size_t job = 0; job < times.size(); ++job) {
      const auto& [alone, together, steps] = times[job];
      Json row = replay::step_row({paths_[job], topology, algorithm}, figures[job], together);
      if (times.size() > 1) {
        row.update({{"job", job},
                    {"alone_ms", alone.step * 1e3},
                    {"slowdown", alone.step > 0 ? together.step / alone.step : 1.0},
                    {"steps", steps}});
      }
      rows.push_back(std::move(row));
    }
    return rows;
  }

  void print_rows(const std::vector<Json>& rows) const {
    std::vector<Column> more;
    if (traffic_ && format_ == "csv") more.push_back({"traffic"});
    print(step_table(rows, format_, more), format_);
    if (format_ != "table") return;
    fmt::print("\n{}", breakdown_text(rows));
    if (!traffic_) return;
    for (std::size_t row = 0; const std::string& label : row_labels(rows))
      print_traffic(rows[row++], label);
  }

  std::vector<std::string> paths_;
  std::vector<std::string> topologies_;
  std::string product_;
  std::string algorithms_;
  std::optional<int> data_;
  std::optional<int> step_;
  std::vector<std::string> ranks_;
  SourceFlags source_;
  TraceFlags trace_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  bool traffic_ = false;
  bool print_step_ = false;
  std::string format_;
  std::string report_;

  /// The points refer to these.
  std::deque<replay::JobMix> mixes_;
  std::optional<Tracer> tracer_;
  std::vector<SweepPoint> points_;
};

}  // namespace

std::unique_ptr<Command> make_replay_command() { return std::make_unique<ReplayCommand>(); }

}  // namespace plait::cli
