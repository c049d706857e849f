// `plait plan`: the fastest layouts in which a model fits on a cluster.
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/plan_output.hpp"
#include "cli/reading_progress.hpp"
#include "cli/report/step_page.hpp"
#include "cli/source_flags.hpp"
#include "cli/step_table.hpp"
#include "cli/sweep.hpp"
#include "core/base/arithmetic.hpp"
#include "core/text/document.hpp"
#include "core/text/file.hpp"
#include "replay/model/read_model.hpp"
#include "replay/model/search/search.hpp"
#include "replay/step_graph.hpp"
#include "replay/step_rows.hpp"

namespace plait::cli {
namespace {

namespace model = replay::model;

/// So many more layouts are simulated than shown, since the estimate may misplace some.
constexpr std::size_t spare_leaders = 2;

class PlanCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("FILE", path_, "A Hugging Face config.json, a model file or a launch script")
        .required();
    topology_.declare(options);
    options.add("--sequence", sequence_, "Tokens in a sequence; by default the file's, or 4096")
        .at_least(1);
    options
        .add("--global-batch", global_batch_,
             "Sequences in a step; by default the file's, or about four million tokens")
        .at_least(1);
    options.add("--top", top_, "How many layouts to show").at_least(1);
    options.add("--algo", algorithm_, "Whose collectives: auto, stock or deployed").takes("NAME");
    source_.declare(options);
    add_format(options, format_);
    options.add("--report", report_, "Write a page that compares the layouts").writes("FILE");
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer(
        "Example: plait plan examples/replay/llama-70b.json -t topologies/a2-512-rail.yaml");
  }

  Exit run() override {
    const Cluster cluster = apply_vendor_variables(topology_.load(), settings_);
    Settings settings = parse_settings(settings_);
    settings.algorithm = text::lower(algorithm_);
    model::Description job = describe_job();
    job.training.storage.hccl_buffer = settings.buffer_size.value_or(0);
    const model::SearchResult found = [&] {
      const ReadingProgress shown("layouts", "searching");
      return model::search_layouts(job.training, cluster, cluster.ranks(), job.fixed);
    }();
    if (found.proposals.empty()) return report_no_fit(job, cluster, found);

    std::vector<SweepPoint> points;
    for (const model::Proposal& proposal : found.proposals) {
      if (points.size() == top_ + spare_leaders) break;
      points.push_back({layout_label(proposal.training), {}, [&] {
                          return simulate(proposal, job.remarks, cluster, settings);
                        }});
    }
    const SweepResults results = sweep(points, budget_);
    std::vector<Json> rows = results.finished();
    if (rows.empty()) return results.status;
    std::ranges::stable_sort(rows, {},
                             [](const Json& row) { return row.at("step_ms").get<double>(); });
    rows.resize(std::min<std::size_t>(rows.size(), top_));
    replay::add_ratios(rows);

    const std::string summary = fmt::format(
        "Of {} combinations that were tried, the best {} were simulated, each with {} "
        "sequences of {} tokens in a step.",
        found.tried, points.size(), found.proposals[0].training.batch.global,
        job.training.batch.sequence);
    print_plan(rows, format_);
    Remarks remarks = remarks_on(rows);
    remarks.notes.push_back(summary);
    report_remarks(remarks);
    if (!report_.empty()) {
      text::write_atomically(report_, plan_page(path_, topology_.topology, summary, rows));
    }
    return results.status;
  }

 private:
  /// A global batch that nobody states is 0.
  model::Description describe_job() const {
    replay::SourceOptions options = source_.options(std::nullopt);
    if (sequence_) options.flags.push_back(fmt::format("--seq-length={}", *sequence_));
    if (global_batch_)
      options.flags.push_back(fmt::format("--global-batch-size={}", *global_batch_));
    model::Description job =
        model::describe(text::read_file(path_, text::largest_yaml), path_, options);
    if (job.flops)
      job.remarks.notes.emplace_back("A plan takes compute from the product, not from `tflops`.");
    job.training.batch.global = model::stated_global_batch(job);
    return job;
  }

  Json simulate(const model::Proposal& proposal, const model::Remarks& remarks,
                const Cluster& cluster, const Settings& settings) const {
    const replay::Source source = replay::source_of(proposal.training, cluster.product(), remarks);
    const auto workload =
        std::make_shared<const replay::Workload>(replay::workload_of(source.step));
    Json row = replay::step_row({path_, topology_.topology, settings.algorithm}, source.figures,
                                replay::Replay(workload, cluster, settings).run());
    add_layout(row, proposal.training);
    row["estimate_ms"] = proposal.estimate * 1e3;
    return row;
  }

  Exit report_no_fit(const model::Description& job, const Cluster& cluster,
                     const model::SearchResult& found) const {
    const Product& product = cluster.product();
    const std::optional<int> servers = [&] {
      const ReadingProgress shown("larger clusters", "searching");
      return model::fewest_servers(job.training, product, cluster.ranks() / product.npus_per_server,
                                   job.fixed);
    }();
    if (format_ != "table") print_plan({}, format_);
    report_remarks(Remarks{job.remarks.notes, job.remarks.warnings});
    const std::string cause =
        found.leanest ? fmt::format("the leanest, {}, needs {:.1f} GiB of {:.1f}",
                                    layout_label(*found.leanest), found.least_memory / GiB,
                                    static_cast<double>(product.device.memory) / GiB)
                      : "none has degrees that divide the NPUs, the heads and the global batch";
    const std::string remedy =
        servers ? fmt::format("The smallest cluster that would do has {} server{}, or {} NPUs.",
                              *servers, *servers > 1 ? "s" : "", *servers * product.npus_per_server)
                : "No larger cluster would do; try a shorter sequence, or another global batch.";
    fmt::print(stderr, "plait: no layout fits on {} NPUs: {}. {}\n", cluster.ranks(), cause,
               remedy);
    return Exit::failed;
  }

  std::string path_;
  TopologyFlags topology_;
  std::optional<int> sequence_;
  std::optional<int> global_batch_;
  int top_ = 10;
  std::string algorithm_ = "auto";
  SourceFlags source_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  std::string format_;
  std::string report_;
};

}  // namespace

std::unique_ptr<Command> make_plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace plait::cli
