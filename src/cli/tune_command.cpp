#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/sweep.hpp"
#include "cli/table.hpp"
#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "service/result_rows.hpp"
#include "service/sizes.hpp"
#include "service/tuner.hpp"

namespace plait::cli {
namespace {

class TuneCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    options.add("-o,--output", output_, "Write the table here, and print the times instead")
        .writes("FILE");
    options.add("--op", ops_, "A comma list of operators").takes("OPS");
    options.add("--bytes", bytes_, "The sizes to simulate").takes("SIZES");
    options.add("--dtype", dtype_, "The data type to simulate").takes("TYPE");
    options.add("--ranks", groups_.ranks, "A communicator, as 0-3,8; repeat it for other shapes")
        .takes("LIST");
    add_format(options, format_);
    add_library_flags(options, settings_);
    add_budget_flags(options, budget_);
    options.footer("Example: plait tune -t atlas-800t-a2 -o tuning.yaml");
  }

  Exit run() override {
    const Cluster cluster = apply_vendor_variables(topology_.load(), settings_);
    const std::vector<Tuner> tuners = make_tuners(cluster);
    const std::vector<Trial> trials = trials_for(tuners);
    std::vector<SweepPoint> points(trials.size());
    Budget budget(budget_);
    for (std::size_t index = trials.size(); index-- > 0;) {
      points[index] = point_for(tuners[trials[index].tuner], trials[index]);
      budget.spend(points[index].label, points[index].cost);
    }
    const SweepResults results = sweep(points, budget_);
    if (results.finished().empty()) return results.status;

    TuningTable table{.cluster_servers = TuningTable::section_for(Team(cluster)).servers};
    for (const Tuner& tuner : tuners) table.sections.push_back(tuner.empty_section());
    for (std::size_t index = 0; index < trials.size(); ++index) {
      if (!results.values[index]) continue;
      const Json& row = *results.values[index];
      const Trial& trial = trials[index];
      if (!row.contains("algorithm")) {
        log::warn("{}: no algorithm gets round the dead parts", points[index].label);
        continue;
      }
      append_row(table.sections[trial.tuner],
                 {trial.collective.op, trial.range.from, trial.range.to,
                  row.at("algorithm").get<std::string>(),
                  row.at("library").get<std::string>() == "vendor"},
                 row.value("schedule", ""));
    }
    save(table, results);
    return results.status;
  }

 private:
  struct Trial {
    std::size_t tuner = 0;
    Collective collective;
    SizeRange range;
  };

  std::vector<Tuner> make_tuners(const Cluster& cluster) const {
    Settings settings = parse_settings(settings_);
    std::vector<std::vector<Rank>> groups = parse_members(groups_, cluster);
    if (groups.empty()) groups.emplace_back();
    std::vector<Tuner> tuners;
    for (const std::vector<Rank>& members : groups) {
      settings.ranks = members;
      const Tuner tuner(cluster, settings);
      for (const Tuner& earlier : tuners) {
        if (earlier.empty_section().servers != tuner.empty_section().servers) continue;
        throw InputError(fmt::format(
            "--ranks {} has the shape of an earlier group, and a table has one entry for a shape",
            text::format_ranks(members)));
      }
      tuners.push_back(tuner);
    }
    return tuners;
  }

  std::vector<Trial> trials_for(const std::vector<Tuner>& tuners) const {
    std::vector<Op> ops;
    for (const std::string_view word : text::split(ops_, ',')) {
      const Op op = text::choose_value("operator that can be tuned", word, tunable_ops);
      if (std::ranges::count(ops, op) == 0) ops.push_back(op);
    }
    const DataType type = text::parse_data_type(dtype_);
    const auto ranges =
        ranges_around(with_error_prefix("--bytes", [&] { return text::parse_sizes(bytes_); }));
    std::vector<Trial> trials;
    for (std::size_t tuner = 0; tuner < tuners.size(); ++tuner) {
      for (const Op op : ops) {
        for (const SizeRange& range : ranges) {
          trials.push_back(
              {tuner, with_size({.op = op, .type = type}, range.sample, tuners[tuner].ranks()),
               range});
        }
      }
    }
    return trials;
  }

  static SweepPoint point_for(const Tuner& tuner, const Trial& trial) {
    const auto simulate = [&tuner, &trial] {
      const TuningResult times = tuner.compare(trial.collective);
      Json row{{"ranks", tuner.ranks()},
               {"op", name(trial.collective.op)},
               {"bytes", trial.range.sample}};
      if (times.algorithm.empty()) return row;
      row["algorithm"] = times.algorithm;
      for (const auto& [key, time] : {std::pair("time_us", times.time),
                                      {"untuned_us", times.untuned},
                                      {"stock_us", times.stock}}) {
        if (time != never) row[key] = time * microseconds_per_second;
      }
      row["library"] = times.stock < times.time ? "vendor" : "plait";
      if (!times.schedule.empty()) row["schedule"] = times.schedule;
      return row;
    };
    return {fmt::format("{}, {}", name(trial.collective.op), text::format_size(trial.range.sample)),
            tuner.cost(trial.collective), simulate};
  }

  void save(const TuningTable& table, const SweepResults& results) const {
    const std::string written = table.write();
    if (written.size() > TuningTable::largest_file) {
      log::warn("the table is over {}, and will not load; tune fewer operators or sizes",
                text::format_size(TuningTable::largest_file));
    }
    if (output_.empty()) return fmt::print("{}", written);
    print(Table({{"ranks", "ranks"},
                 {"op", "op"},
                 {.key = "bytes", .heading = "size", .is_size = true},
                 {"algorithm", "fastest"},
                 {"time_us", "time us"},
                 {"untuned_us", "untuned us"},
                 {"stock_us", "stock us"},
                 {"library", "library"}},
                results.finished()),
          format_);
    // If some simulations failed, the incomplete table must not replace an earlier, complete one.
    const bool whole = results.status == Exit::success;
    const std::string path = whole ? output_ : output_ + ".partial";
    text::write_atomically(path, written);
    if (!whole) fmt::print(stderr, "plait: the finished rows are in {}\n", path);
  }

  TopologyFlags topology_;
  GroupArguments groups_;
  SettingsArguments settings_;
  BudgetOptions budget_;
  std::string output_;
  std::string ops_ = "allreduce,allgather,reduce_scatter,broadcast,reduce,scatter,alltoall";
  std::string bytes_ = "1KiB:1GiB";
  std::string dtype_ = "fp32";
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> make_tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace plait::cli
