#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <tuple>

#include "calibrate/advice.hpp"
#include "calibrate/mismatch.hpp"
#include "calibrate/profile_rows.hpp"
#include "calibrate/row_plan.hpp"
#include "calibrate/topology_writer.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/reading_progress.hpp"
#include "cli/table.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/load.hpp"
#include "core/topology/parameters.hpp"
#include "replay/profile/read_profile.hpp"

namespace plait::cli {
namespace {

using calibrate::Measurement;
using Measurements = std::vector<Measurement>;

struct Split {
  Measurements fitted;
  Measurements left_out;
};

// Sets rows aside to test the fit. All rows of one call go together, since a measurement that is
// repeated in the fitted rows would be no test.
Split split_rows(Measurements rows, std::string_view rule) {
  const std::vector<std::string_view> words = text::split(rule, '=');
  const std::size_t kind = text::choose("rule", words[0], {"fifth", "none", "ranks", "op"});
  if (words.size() != (kind < 2 ? 1 : 2))
    throw InputError("write fifth, none, ranks=4 or op=alltoall");
  const auto call = [](const Measurement& row) { return std::tuple(row.op, row.ranks, row.bytes); };
  std::ranges::stable_sort(rows, {}, call);
  Split split;
  for (std::size_t index = 0, calls = 0; index < rows.size(); ++index) {
    const Measurement& row = rows[index];
    if (index > 0 && call(row) != call(rows[index - 1])) ++calls;
    const bool left_out =
        (kind == 0 && calls % 5 == 2) ||
        (kind == 2 && row.ranks == static_cast<int>(text::parse_whole(words[1], 1, most_ranks))) ||
        (kind == 3 && row.op == text::choose_value("operator", words[1], all_ops));
    (left_out ? split.left_out : split.fitted).push_back(row);
  }
  if (split.fitted.empty()) throw InputError("it leaves no rows to fit");
  if (kind >= 2 && split.left_out.empty()) throw InputError("no row matches it");
  return split;
}

void add_errors(Table& table, const char* set, const Measurements& rows,
                const calibrate::MeasurementSimulator& simulator, const calibrate::Vector& after) {
  constexpr Bytes large = 16 * MiB;
  const calibrate::Vector before = simulator.times(simulator.product());
  for (const bool is_large : {false, true}) {
    const auto percentages = [&](const calibrate::Vector& times) {
      calibrate::Vector errors;
      for (std::size_t row = 0; row < rows.size(); ++row) {
        if ((rows[row].bytes >= large) != is_large) continue;
        errors.push_back(100 * std::abs(times[row] / rows[row].time - 1));
      }
      return errors;
    };
    const calibrate::Vector errors = percentages(after);
    if (errors.empty()) continue;
    table.add({set, is_large ? "16 MiB and up" : "below 16 MiB", errors.size(),
               calibrate::median(percentages(before)), calibrate::median(errors),
               std::ranges::max(errors)});
  }
}

Table figures_table(Product before, Product after, const std::vector<std::string>& fitted) {
  Table table(
      {{"parameter", "parameter"}, {"before", "before"}, {"after", "after"}, {"spread", "spread"}});
  const std::vector<Parameter> was = parameters_of(before);
  for (std::size_t index = 0; const Parameter& parameter : parameters_of(after)) {
    if (std::ranges::count(fitted, parameter.name) > 0) {
      table.add({parameter.name, was[index].get(), parameter.get(),
                 after.provenance[parameter.name].spread});
    }
    ++index;
  }
  return table;
}

Json json_of(const calibrate::TestRun& run, const Product& product) {
  return {{"op", name(run.op)},
          {"ranks", run.ranks()},
          {"servers", run.servers},
          {"command", calibrate::command_for(run, product)}};
}

// As text, it is a shell script whose output has each command above its results.
void print_suggestions(const Cluster& cluster, std::optional<Engine> engine, bool as_json) {
  const std::vector<calibrate::TestRun> runs = calibrate::suggested_runs(cluster, engine);
  if (runs.empty()) throw InputError("the topology has one NPU, and a run needs at least two");
  Json listed = Json::array();
  std::string script =
      "# Run this in hccl_test's folder, as in: sh runs.sh > runs.log 2>&1\n"
      "# Then give runs.log to plait calibrate.\n";
  if (runs.back().servers > 1) {
    script += "# The file 'hostfile' must list the servers in the order of the topology.\n";
  }
  script += "set -x\n";
  for (const calibrate::TestRun& run : runs) {
    listed.push_back(json_of(run, cluster.product()));
    script += fmt::format("# {} on {}\n{}\n", name(run.op), describe(run),
                          calibrate::command_for(run, cluster.product()));
  }
  fmt::print("{}",
             as_json ? text::indented_json({{"version", 1}, {"runs", listed}}) + '\n' : script);
}

class CalibrateCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    const Option files =
        options.add("FILE", files_, "Measurements: what hccl_test printed, CSV, or a profile");
    const Option output =
        options.add("-o,--output", output_, "The topology to write, which must not exist yet")
            .takes("FILE.yaml");
    options
        .flag("--suggest", suggest_, "Only print the hccl_test commands to run for this topology")
        .excludes(files)
        .excludes(output);
    options.flag("--force", force_, "Write the topology even if its error stays large");
    options
        .add("--leave-out", leave_out_, "Rows that only judge the fit: fifth, none, ranks=N, op=OP")
        .takes("RULE");
    options.add("--op", op_, "The operator, where a file does not say").takes("OP");
    options.add("--ranks", defaults_.ranks, "How many ranks, likewise").at_least(2);
    options.add("--servers", defaults_.servers, "On how many servers, likewise").at_least(1);
    options.add("--dtype", type_, "The data type, likewise").takes("TYPE");
    options
        .add("--engine", engine_, "HCCL_OP_EXPANSION_MODE, likewise: host, host_ts, aicpu or aiv")
        .takes("ENGINE");
    options.add("--iters", defaults_.iterations, "Calls timed back to back, likewise").at_least(1);
    options.add("--step", step_, "Which step of a profile").at_least(0);
    options.add("--format", format_, "How to print the report").one_of({"table", "json"});
    options.footer(
        "Example: plait calibrate -t cluster.yaml all_reduce.log --ranks 8 -o mine.yaml");
  }

  Exit run() override {
    if (suggest_) {
      print_suggestions(topology_.load(), engine(), format_ == "json");
      return Exit::success;
    }
    if (files_.empty()) throw InputError("FILE is required; --suggest says what to measure");
    if (output_.empty()) throw InputError("--output is required");
    check_output();
    const Cluster cluster = topology_.load();
    Measurements rows = read_rows(cluster);
    calibrate::drop_unmodelled_modes(cluster, rows);
    return fit_and_write(cluster, with_error_prefix("--leave-out", [&] {
                           return split_rows(std::move(rows), leave_out_);
                         }));
  }

 private:
  Exit fit_and_write(const Cluster& cluster, const Split& split) const {
    const calibrate::MeasurementSimulator fitted(cluster, split.fitted);
    const calibrate::MeasurementSimulator left_out(cluster, split.left_out);
    calibrate::Fit fit = calibrate::fit(fitted, fmt::format("{} rows", split.fitted.size()));
    calibrate::set_error_factors(left_out, fit.product);

    // The file rounds the parameters, so the report uses them as they read back.
    const auto yaml = [&] { return calibrate::topology_yaml(cluster.with_product(fit.product)); };
    const auto as_written = [&] { return parse_cluster(yaml(), output_).product(); };
    const calibrate::Vector times = fitted.times(as_written());
    const std::optional<std::string> failure = calibrate::large_error(split.fitted, times);
    const auto is_unmodelled = [](const Measurement& row) {
      return row.settings && !row.settings->unmodelled.empty();
    };
    if (failure || std::ranges::any_of(split.fitted, is_unmodelled)) {
      calibrate::mark_as_estimates(fit, cluster.product());
    }
    const bool writes = !failure || force_;
    if (writes) text::write_atomically(output_, yaml());

    std::vector<std::string> warnings =
        calibrate::warnings_about_rows(split.fitted, cluster.product());
    if (failure) {
      warnings.push_back(
          fmt::format("{}. {}", *failure, calibrate::likely_causes(fitted, split.fitted)));
    } else {
      std::ranges::move(calibrate::warnings_about_fit(fit, fitted, split.fitted),
                        std::back_inserter(warnings));
    }

    Table errors({{"set", "rows"},
                  {"sizes", "sizes"},
                  {"rows", "count"},
                  {"median_before_percent", "median error % before", 1},
                  {"median_after_percent", "after", 1},
                  {"worst_after_percent", "worst after", 1}});
    add_errors(errors, "fitted", split.fitted, fitted, times);
    add_errors(errors, "left out", split.left_out, left_out, left_out.times(as_written()));
    print_report(errors, figures_table(cluster.product(), as_written(), fit.fitted), fit, warnings,
                 writes);
    std::fflush(stdout);
    for (const std::string& warning : warnings) {
      if (writes || &warning != &warnings.back()) log::warn("{}", warning);
    }
    if (writes) return Exit::success;
    throw std::runtime_error(fmt::format("{} is not written: {}. --force writes it anyway",
                                         text::printable(output_), warnings.back()));
  }

  std::optional<Engine> engine() const {
    if (engine_.empty()) return std::nullopt;
    return text::choose_value("engine", engine_, all_engines);
  }

  // It runs before the fit, which may take minutes.
  void check_output() const {
    std::error_code ignored;
    const std::filesystem::path path = std::filesystem::absolute(output_, ignored);
    if (std::filesystem::exists(std::filesystem::symlink_status(path, ignored))) {
      text::fail_at(output_, 0, "it exists, and calibrate replaces no file; choose another name");
    }
    if (!std::filesystem::is_directory(path.parent_path(), ignored)) {
      text::fail_at(output_, 0, "its folder does not exist");
    }
  }

  Measurements read_profile_rows(const std::string& path, const Cluster& cluster) const {
    const ReadingProgress shown(path);
    const auto profile = replay::profile::load_profile(path, {.cluster = cluster, .step = step_});
    return calibrate::measurements_of(profile, cluster, engine());
  }

  Measurements read_rows(const Cluster& cluster) const {
    calibrate::Defaults defaults = defaults_;
    if (!op_.empty()) defaults.op = text::choose_value("operator", op_, all_ops);
    if (!type_.empty()) defaults.type = text::parse_data_type(type_);
    defaults.engine = engine();
    Measurements rows;
    for (const std::string& file : files_) {
      const Measurements more =
          replay::is_profile(file)
              ? read_profile_rows(file, cluster)
              : calibrate::parse_measurements(
                    text::read_file(file, calibrate::largest_measurements), file, defaults);
      rows.insert(rows.end(), more.begin(), more.end());
    }
    return rows;
  }

  void print_report(const Table& errors, const Table& figures, const calibrate::Fit& fit,
                    const std::vector<std::string>& warnings, bool is_written) const {
    if (format_ == "json") {
      Json ambiguous = Json::array();
      for (const calibrate::Ambiguity& ambiguity : fit.ambiguities) {
        ambiguous.push_back(
            {{"parameter", ambiguity.parameter},
             {"alternative", ambiguity.alternative},
             {"alternative_value", calibrate::value_of(ambiguity.product, ambiguity.alternative)}});
      }
      fmt::print("{}\n", text::indented_json({{"version", 1},
                                              {"errors", errors.json()},
                                              {"fitted", figures.json()},
                                              {"undetermined", fit.undetermined},
                                              {"ambiguous", ambiguous},
                                              {"warnings", warnings},
                                              {"written", is_written}}));
      return;
    }
    fmt::print("{}\n{}\n", errors.text(), figures.text());
    if (!fit.undetermined.empty()) fmt::print("These rows cannot determine, and so leave alone:\n");
    for (const std::string& name : fit.undetermined) fmt::print("  {}\n", name);
    if (is_written) fmt::print("\nWrote {}\n", text::printable(output_));
  }

  TopologyFlags topology_;
  std::vector<std::string> files_;
  std::string output_;
  bool suggest_ = false;
  bool force_ = false;
  std::string leave_out_ = "fifth";
  calibrate::Defaults defaults_;
  std::string op_;
  std::string type_;
  std::string engine_;
  std::optional<int> step_;
  std::string format_ = "table";
};

}  // namespace

std::unique_ptr<Command> make_calibrate_command() { return std::make_unique<CalibrateCommand>(); }

}  // namespace plait::cli
