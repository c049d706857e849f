#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/diagnosis_output.hpp"
#include "cli/flags.hpp"
#include "cli/reading_progress.hpp"
#include "cli/step_table.hpp"
#include "cli/sweep.hpp"
#include "core/text/file.hpp"
#include "diagnose/diagnose.hpp"
#include "replay/profile/read_profile.hpp"

namespace plait::cli {
namespace {

class DiagnoseCommand : public Command {
 public:
  void declare(Options& options) override {
    options
        .add("FILE", path_,
             "An Ascend profile: the folder of all ranks, one rank's folder, or cluster output")
        .required();
    topology_.declare(options);
    options.add("--step", step_, "Which step of the profile").at_least(0);
    options.add("--algo", algorithm_, "What the job ran on: stock, or deployed or auto for Plait")
        .takes("NAME");
    options.flag("--calls", lists_calls_, "Also list each kind of call beside its prediction");
    add_format(options, format_);
    options.add("--report", report_, "Write a page with the findings, the calls and the timeline")
        .writes("FILE");
    add_simulator_flags(options, settings_);
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer("Example: plait diagnose profiling/ -t cluster.yaml --report diagnosis.html");
  }

  Exit run() override {
    const Cluster cluster = apply_vendor_variables(topology_.load(), settings_);
    Settings settings = parse_settings(settings_);
    const std::vector<std::string> algorithms = parse_algorithms(algorithm_);
    if (algorithms.size() != 1) throw InputError("--algo takes one name here");
    settings.algorithm = algorithms.front();
    const diagnose::Profile profile = [&] {
      const ReadingProgress shown(path_);
      return replay::profile::load_profile(path_, {.cluster = cluster, .step = step_});
    }();
    replay::Workload(profile.ranks, path_).require_fits(cluster.ranks());

    const auto simulate = [&] {
      const auto admit = [this](const HostUsage& cost) { Budget(budget_).spend("the step", cost); };
      return diagnosis_json(profile, diagnose::diagnose(profile, cluster, settings, admit),
                            {path_, topology_.topology, settings.algorithm});
    };
    const SweepResults results = sweep({{path_, {}, simulate}}, budget_);
    if (results.finished().empty()) return results.status;
    const Json diagnosis = results.finished().front();
    print_diagnosis(diagnosis, format_, lists_calls_);
    report_remarks(Remarks{profile.notes, profile.warnings});
    if (!report_.empty()) text::write_atomically(report_, diagnosis_page(diagnosis));
    return results.status;
  }

 private:
  std::string path_;
  TopologyFlags topology_;
  std::optional<int> step_;
  std::string algorithm_ = "stock";
  bool lists_calls_ = false;
  std::string format_;
  std::string report_;
  SettingsArguments settings_;
  BudgetOptions budget_;
};

}  // namespace

std::unique_ptr<Command> make_diagnose_command() { return std::make_unique<DiagnoseCommand>(); }

}  // namespace plait::cli
