// `plait run`: an HCCL program on a simulated cluster, and where its time went.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/step_table.hpp"
#include "cli/table.hpp"
#include "core/planner/tuning_table.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/topology/load.hpp"
#include "replay/step_writer.hpp"
#include "replay/trace/recording.hpp"
#include "virtual_cann/launcher/launch.hpp"

namespace plait::cli {
namespace {

// It prints to standard error, since standard output belongs to the program.
void print_usage(const std::vector<cann::Usage>& rows) {
  if (rows.empty()) return;
  Table table({{"group", "group"},
               {"ranks", "ranks"},
               {"op", "op"},
               {"calls", "calls"},
               {.key = "bytes", .heading = "bytes", .is_size = true},
               {"time_us", "time (us)"}});
  for (const cann::Usage& row : rows) {
    table.add(
        {row.group, row.ranks, std::string(name(row.op)), row.calls, row.bytes, row.time * 1e6});
  }
  fmt::print(stderr, "plait: simulated communication time, on the slowest rank of each row\n{}",
             table.text());
}

void print_compute(const cann::ComputeUsage& compute) {
  if (compute.operators == 0) return;
  fmt::print(stderr, "plait: simulated compute time: {} in {} operators, on the busiest rank\n",
             text::format_duration(compute.time), compute.operators);
  if (compute.steps == 0) return;
  fmt::print(stderr, "plait: simulated step time: {} ({}), on the slowest rank\n",
             text::format_duration(compute.step_time),
             compute.steps == 1 ? "the only step, with what came before it"
                                : fmt::format("the median of steps 2 to {}", compute.steps));
}

// A run may take hours, so this is found out before it.
void require_writable(const std::string& file) {
  const std::filesystem::path path = std::filesystem::absolute(file);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored) ||
      access((std::filesystem::exists(path, ignored) ? path : path.parent_path()).c_str(), W_OK) !=
          0) {
    throw InputError(fmt::format("cannot write the recording to {}: check its folder", file));
  }
}

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    topology_.declare(options);
    options.add("-n,--processes", job_.processes, "Start a process for each of the first N ranks")
        .takes("N")
        .at_least(1);
    options.add("--trace", job_.trace_file, "Write a timeline for ui.perfetto.dev").writes("FILE");
    options.add("--record", record_, "Write the run as a step file, for plait replay")
        .writes("FILE");
    options.flag("--fail-on-error", job_.fails_on_error,
                 "Fail if a call of CANN returns an error, even one that the program ignores");
    options.rest("COMMAND", job_.command, "The program and its arguments");
    options.footer(
        "Examples:\n"
        "  plait run -t atlas-800t-a2 -- ./threaded_program\n"
        "  plait run -t cluster.yaml -n 16 -- python train.py\n"
        "  plait run -t cluster.yaml -- mpirun -n 16 ./all_reduce_test");
  }

  Exit run() override {
    job_.topology = topology_.topology;
    job_.product = topology_.product;
    job_.records = !record_.empty();
    if (job_.records) require_writable(record_);
    check_tuning_table();
    const cann::JobReport report = cann::launch(job_);
    print_compute(report.compute);
    print_usage(report.usage);
    if (job_.records) write_recording(report);
    switch (report.ending) {
      case cann::Ending::succeeded: return Exit::success;
      case cann::Ending::not_started: return Exit::bad_input;
      case cann::Ending::interrupted: return Exit::interrupted;
      case cann::Ending::failed: break;
    }
    return Exit::failed;
  }

 private:
  // Each rank would refuse a damaged or foreign table too, but only at its first collective.
  void check_tuning_table() const {
    const char* path = std::getenv("PLAIT_TUNING_FILE");
    // The job itself may write the file.
    if (path == nullptr || !std::filesystem::exists(path)) return;
    const TuningTable table =
        TuningTable::parse(text::read_file(path, TuningTable::largest_file), path);
    if (table.has_schedules()) table.require_made_for(topology_.load());
  }

  void write_recording(const cann::JobReport& report) const {
    if (report.ending != cann::Ending::succeeded) {
      return fmt::print(stderr, "plait: {} was not written, since the job did not succeed\n",
                        record_);
    }
    const Cluster cluster = apply_vendor_variables(load_cluster(job_.topology, job_.product), {});
    const replay::Source source = replay::step_of_recording(report.recording, cluster, record_);
    text::write_atomically(record_, replay::write_step(source));
    fmt::print(stderr, "plait: recorded a run of {} in {}, which replays in {}\n",
               text::format_duration(report.recording.time), record_,
               text::format_duration(replay::replayed_time(source, cluster)));
    report_remarks(Remarks{.warnings = source.figures.warnings});
  }

  TopologyFlags topology_;
  cann::Launch job_;
  std::string record_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace plait::cli
