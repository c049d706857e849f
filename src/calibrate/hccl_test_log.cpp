#include "calibrate/hccl_test_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <numeric>
#include <set>
#include <sstream>

#include "calibrate/launch_lines.hpp"
#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

#include "core/topology/hostfile.hpp"

namespace plait::calibrate {
namespace {

// A longer line of a log can be neither a result nor a command.
constexpr std::size_t longest_log_line = 100'000;
constexpr Bytes largest_hostfile = Bytes{128} << 10;
constexpr int most_launches = 5000;

// Variables that only govern how ranks find each other, how long they wait, or what they record.
bool changes_no_time(std::string_view variable) {
  constexpr std::string_view parts[] = {"SOCKET",     "TIMEOUT", "_IF_",  "WHITELIST",
                                        "RDMA_RETRY", "_PATH",   "_HOME", "_DIR"};
  return std::ranges::any_of(parts,
                             [&](auto part) { return variable.find(part) != variable.npos; });
}

// False for a variable that calibration does not know.
bool apply_variable(std::string_view name, std::string_view value, RunSettings& settings) {
  if (name == "HCCL_OP_EXPANSION_MODE") {
    settings.expansion_mode = value;
  } else if (name == "HCCL_BUFFSIZE") {
    settings.buffer_size = text::parse_whole(value, 1, 1 << 20) << 20;
  } else if (name == "HCCL_DETERMINISTIC") {
    const bool is_digit = value == "0" || value == "1" || value == "2";
    settings.determinism = static_cast<Determinism>(
        is_digit ? value[0] - '0' : text::choose("level", value, {"false", "true", "strict"}));
  } else if (name == "HCCL_ALGO") {
    settings.hccl_algo = value;
  } else if (name == "HCCL_TEST_USE_DEVS") {
    settings.devices = text::parse_ranks(value, largest_server);
  } else if (name == "HCCL_INTER_HCCS_DISABLE") {
    settings.roce_between_servers = text::same_name(value, "true");
  } else if (name == "HCCL_INTRA_ROCE_ENABLE") {
    settings.roce_within_servers = value == "1";
  } else {
    return changes_no_time(name);
  }
  return true;
}

// The value of HCCL_OP_EXPANSION_MODE that does what the test's -a does.
std::string_view mode_of_accelerator(std::string_view accelerator) {
  constexpr std::string_view modes[] = {"",    "HOST_TS", "AI_CPU", "AI_CPU",
                                        "AIV", "AIV",     "CCU_MS", "CCU_SCHED"};
  return modes[text::choose(
      "accelerator", accelerator,
      {"default", "host_ts", "aicpu", "aicpu_ts", "aiv", "aiv_only", "ccu_ms", "ccu_sched"})];
}

void apply_option(char letter, const std::string& value, Defaults& run, RunSettings& settings) {
  if (letter == 'd') run.type = text::parse_data_type(value);
  if (letter == 'n') run.iterations = parse_iterations(value);
  if (letter == 'o') settings.reduction = text::choose_value("reduction", value, all_reductions);
  if (letter == 'r') settings.root = static_cast<int>(text::parse_whole(value, 0, most_ranks));
  if (letter == 'p') settings.most_per_server = parse_count(value);
  if (letter == 'a' && value != "default") settings.expansion_mode = mode_of_accelerator(value);
  if (value == "0") return;
  if (letter == 't') settings.unmodelled = "-t (device time only)";
  if (letter == 'z') settings.unmodelled = "-z (zero copy)";
  if (letter == 'm') settings.unmodelled = "-m (symmetric memory)";
}

// A launcher fills each host's slots before it goes on to the next.
std::vector<int> fill_slots(const std::vector<int>& slots, int ranks) {
  std::vector<int> filled;
  for (const int count : slots) {
    if (ranks == 0) break;
    filled.push_back(std::min(count, ranks));
    ranks -= filled.back();
  }
  return ranks == 0 ? filled : std::vector<int>{};
}

class HcclTestLog {
 public:
  HcclTestLog(const std::string& file, const Defaults& defaults) : file_(file), given_(defaults) {
    if (!given_.op) given_.op = operator_in_name(file);
    if (!given_.iterations) given_.iterations = hccl_test_iterations;
    run_ = given_;
  }

  void read(std::string_view line, int number) {
    line_ = number;
    const std::vector<std::string_view> cells = text::split(line, '|');
    // A launcher or a CI system may put a tag before each line, as "[1,0]<stdout>:".
    const std::string_view size = text::trim(cells[0].substr(cells[0].find_last_of("]:") + 1));
    const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
    const auto is_time = [&](std::string_view cell) { return !cell.empty() && is_digit(cell[0]); };
    if (line.find("check result failed") != line.npos || cells.back() == "failed") {
      log::warn("{}", text::located(file_, number, "skipped, since its result was wrong"));
    } else if (cells.size() >= 3 && !size.empty() && std::ranges::all_of(size, is_digit) &&
               (size == cells[0] || is_time(cells[1]))) {
      rows.push_back(
          measurement_from(run_, text::parse_size(size), text::parse_number(cells[1]), file_));
      rows.back().settings = settings_;
      awaits_rows_ = false;
    } else if (constexpr std::string_view mark = ", iters is "; line.find(mark) != line.npos) {
      run_.iterations =
          parse_iterations(text::split(line.substr(line.find(mark) + mark.size()), ',')[0]);
    } else if (const std::optional<Launch> launch = commands_.read(line)) {
      start_run(*launch);
    }
  }

  std::vector<Measurement> rows;

 private:
  void start_run(const Launch& launch) {
    if (++launches_ > most_launches) {
      throw InputError(fmt::format("it has more than the limit of {} commands", most_launches));
    }
    if (awaits_rows_ && !launch.has_launcher) {
      // The script that the launcher started has printed the test's own command, or a title.
      RunSettings settings = *settings_;
      run_.op = launch.op;
      apply_options(launch, settings);
      if (const int most = settings.most_per_server; most > 0 && settings.ranks_by_server.empty()) {
        if (run_.ranks && *run_.ranks % most == 0) run_.servers = *run_.ranks / most;
      }
      return use(std::move(settings));
    }
    awaits_rows_ = launch.has_launcher;
    run_ = given_;
    if (launch.op) run_.op = launch.op;
    RunSettings settings;
    for (const auto& [name, value] : launch.variables) read_variable(name, value, settings);
    apply_options(launch, settings);
    place_ranks(launch, settings);
    use(std::move(settings));
  }

  void use(RunSettings settings) {
    if (!settings.expansion_mode.empty()) run_.engine.reset();
    if (!settings_ || *settings_ != settings) {
      settings_ = std::make_shared<const RunSettings>(std::move(settings));
    }
  }

  void read_variable(const std::string& name, const std::string& value, RunSettings& settings) {
    if (value.empty() || changes_no_time(name)) return;
    if (value.find('$') != value.npos) {
      return warn_once(fmt::format(
          "the log does not show the value of {0}, so the default is assumed; if it had another, "
          "add a line 'export {0}=...' above the command",
          text::printable(name)));
    }
    try {
      if (apply_variable(name, value, settings)) return;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", name, error.what()));
    }
    warn_once(fmt::format("{} is not simulated, so the fitted parameters include its effect",
                          text::printable(name)));
  }

  void apply_options(const Launch& launch, RunSettings& settings) {
    for (const auto& [letter, value] : launch.options) {
      try {
        apply_option(letter, value, run_, settings);
      } catch (const InputError& error) {
        throw InputError(fmt::format("hccl_test's -{}: {}", letter, error.what()));
      }
    }
  }

  void place_ranks(const Launch& launch, RunSettings& settings) {
    std::vector<int> slots = launch.slots.empty() ? hostfile_slots(launch.hostfile) : launch.slots;
    if (launch.ranks_per_server) {
      settings.most_per_server = *launch.ranks_per_server;
      std::ranges::fill(slots, *launch.ranks_per_server);
    }
    const bool has_counts = !slots.empty() && std::ranges::min(slots) > 0;
    if (launch.ranks) run_.ranks = launch.ranks;
    if (has_counts && !launch.counts_ranks && (!run_.ranks || !launch.slots.empty())) {
      run_.ranks = parse_count(std::to_string(std::reduce(slots.begin(), slots.end(), 0LL)));
    }
    if (launch.servers && launch.ranks_per_server && !launch.counts_ranks) {
      run_.ranks = parse_count(std::to_string(1LL * *launch.servers * *launch.ranks_per_server));
    }
    if (!run_.ranks) return;
    const int most = settings.most_per_server;
    const bool divides = most > 0 && *run_.ranks % most == 0;
    // Two ranks cannot share an NPU, so more slots than -p mean that the hostfile has changed
    // since.
    if (has_counts && (!divides || std::ranges::max(slots) <= most)) {
      settings.ranks_by_server = fill_slots(slots, *run_.ranks);
    }
    if (!settings.ranks_by_server.empty()) {
      run_.servers = static_cast<int>(settings.ranks_by_server.size());
    } else if (launch.servers) {
      run_.servers = launch.servers;
    } else if (divides) {
      run_.servers = *run_.ranks / most;
    } else if (most == 0 && !slots.empty() && !has_counts) {
      run_.servers = std::min(*run_.ranks, static_cast<int>(slots.size()));
    }
  }

  // The path is one of the machine that ran the test, so only its last part means anything here.
  std::vector<int> hostfile_slots(const std::string& named) {
    namespace fs = std::filesystem;
    const fs::path path = fs::path(file_).parent_path() / fs::path(named).filename();
    std::error_code ignored;
    if (named.empty() || !fs::is_regular_file(path, ignored)) return {};
    const auto [entry, is_new] = hostfiles_.try_emplace(path);
    if (!is_new) return entry->second;
    return entry->second = slots_of_hosts(text::read_file(path, largest_hostfile), path.string());
  }

  void warn_once(const std::string& message) {
    if (warned_.insert(message).second) log::warn("{}", text::located(file_, line_, message));
  }

  std::string file_;
  int line_ = 0;
  int launches_ = 0;
  Defaults given_;
  Defaults run_;
  std::shared_ptr<const RunSettings> settings_;
  /// A launcher has started a run that has printed no result yet.
  bool awaits_rows_ = false;
  LaunchLines commands_;
  std::map<std::string, std::vector<int>> hostfiles_;
  std::set<std::string> warned_;
};

}  // namespace

std::vector<Measurement> parse_hccl_test_log(std::string_view contents, const std::string& file,
                                             const Defaults& defaults) {
  HcclTestLog log(file, defaults);
  std::istringstream lines(text::with_plain_spaces(contents));
  int number = 0;
  for (std::string part; std::getline(lines, part);) {
    const int first = ++number;
    std::string line(text::trim(part));
    while (line.ends_with('\\') && std::getline(lines, part)) {
      ++number;
      std::string_view rest = text::trim(part);
      // An interactive shell prompts for the rest of a command with "> ".
      if (rest.starts_with("> ") || rest.starts_with("# ")) rest.remove_prefix(2);
      line.back() = ' ';
      line += rest;
    }
    try {
      if (line.size() <= longest_log_line) log.read(line, first);
    } catch (const InputError& error) {
      text::fail_at(file, first, error.what());
    }
  }
  return std::move(log.rows);
}

}  // namespace plait::calibrate
