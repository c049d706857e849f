// The launchers are MPICH's and Open MPI's mpirun, and Slurm's srun. hccl_test's options are those
// of src/hccl_test/common/src/hccl_test_common.cc in hicann/oam-tools.
#include "calibrate/launch_lines.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "core/base/enums.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

#include "core/topology/hostfile.hpp"

namespace plait::calibrate {
namespace {

using Words = std::span<const std::string>;

// How often a command may stand in quotes within another, as in ssh host "bash -c '...'".
constexpr int deepest_wrapper = 4;
constexpr std::size_t most_variables = 1000;

constexpr std::pair<std::string_view, char> long_test_options[] = {
    {"op", 'o'},          {"datatype", 'd'},  {"root", 'r'},
    {"iters", 'n'},       {"npus", 'p'},      {"onlydevicetime", 't'},
    {"accelerator", 'a'}, {"zero_copy", 'z'}, {"symmetric_memory", 'm'}};

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_launcher(std::string_view word) {
  // A prompt may touch the command, as in "[root@node1 bin]#mpirun".
  const std::string_view program = word.substr(word.find_last_of("/#$>(") + 1);
  return is_any_of(program.substr(0, program.find('.')), {"mpirun", "mpiexec", "orterun", "srun"});
}

bool is_test_program(std::string_view word) {
  return word.ends_with("_test") && operator_in_name(word);
}

bool is_prompt_end(std::string_view word) {
  return !word.empty() && !is_assignment(word) &&
         std::string_view("$#>%+").find(word.back()) != word.npos;
}

// Whether a word is itself a command line, which a wrapper will run.
bool is_quoted_command(std::string_view word) {
  if (word.find(' ') == word.npos) return false;
  return std::ranges::any_of(text::split(word, ' '), [](std::string_view part) {
    part = part.substr(0, part.find_last_not_of("\"';") + 1);
    part.remove_prefix(part.find_last_of("\"'") + 1);
    return is_launcher(part) || is_test_program(part);
  });
}

void assign(ShellVariables& variables, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  variables[std::string(assignment.substr(0, equals))] = assignment.substr(equals + 1);
  if (variables.size() > most_variables) {
    throw InputError("it sets more than the limit of 1000 variables");
  }
}

std::optional<int> count_in(std::string_view word) {
  if (word.find_first_of("$`<") != word.npos) return std::nullopt;
  return static_cast<int>(text::parse_whole(word, 1, most_ranks));
}

// As getopt_long reads them: "-p 8", "-p8", "--npus 8", "--npus=8" or a prefix such as "--npu 8".
void read_test_options(Words words, Launch& launch) {
  for (std::size_t at = 0; at < words.size() && words[at] != ":"; ++at) {
    const std::string_view word = words[at];
    if (word.size() < 2 || word[0] != '-') continue;
    char letter = word[1];
    std::string_view value = word.substr(2);
    if (letter == '-') {
      const std::string_view name = value.substr(0, value.find('='));
      value.remove_prefix(std::min(value.size(), name.size() + 1));
      const auto* known = std::ranges::find_if(
          long_test_options, [&](const auto& option) { return option.first.starts_with(name); });
      if (name.empty() || known == std::end(long_test_options)) continue;
      letter = known->second;
    }
    if (value.empty() && at + 1 < words.size()) value = words[++at];
    if (value.find_first_of("$`<") == value.npos) launch.options[letter] = value;
  }
}

// An option that passes a variable: "-x A=1", "-x A", "-genv A 1" or "--export=ALL,A=1".
void pass_variables(std::string_view option, std::string_view value, std::string_view next,
                    ShellVariables& variables) {
  for (const std::string_view item :
       option == "export" ? text::split(value, ',') : std::vector{value}) {
    if (is_assignment(item)) {
      assign(variables, item);
    } else if (option.ends_with("env")) {
      assign(variables, std::string(item) + "=" + std::string(next));
    } else if (!variables.contains(item)) {
      assign(variables, std::string(item) + "=$" + std::string(item));
    }
  }
}

// `words` run from the launcher to the test program, so they may end with a wrapper's options. The
// first value of a count is therefore the launcher's.
void read_launcher_options(Words words, bool is_slurm, Launch& launch) {
  const auto word_at = [&](std::size_t at) {
    return at < words.size() ? std::string_view(words[at]) : "";
  };
  const auto set_once = [](std::optional<int>& field, std::string_view word) {
    if (!field) field = count_in(word);
  };
  for (std::size_t at = 0; at < words.size(); ++at) {
    std::string_view option = words[at];
    if (is_any_of(base_name(option), {"numactl", "taskset", "nice", "bash", "sh"})) break;
    if (!option.starts_with('-')) continue;
    option.remove_prefix(option.starts_with("--") ? 2 : 1);
    std::string_view value = word_at(at + 1);
    std::string_view next = word_at(at + 2);
    // The value may be attached, as in --np=16 or -n16.
    if (const std::size_t end = option.find_first_of("=0123456789"); end != option.npos) {
      next = std::exchange(value, option.substr(end + (option[end] == '=' ? 1 : 0)));
      option = option.substr(0, end);
    }
    if (is_any_of(option, {"n", "np", "ntasks"}) || (option == "c" && !is_slurm)) {
      if (!std::exchange(launch.counts_ranks, true)) launch.ranks = count_in(value);
    } else if (is_slurm && is_any_of(option, {"N", "nodes"})) {
      set_once(launch.servers, value);
    } else if (is_any_of(option, {"ppn", "perhost", "npernode", "N", "ntasks-per-node"})) {
      set_once(launch.ranks_per_server, value);
    } else if (option == "map-by" && value.starts_with("ppr:")) {
      const std::vector<std::string_view> parts = text::split(value, ':');
      if (parts.size() > 2 && parts[2] == "node") set_once(launch.ranks_per_server, parts[1]);
    } else if (is_any_of(option, {"f", "hostfile", "machinefile"})) {
      launch.hostfile = value;
    } else if (is_any_of(option, {"H", "host", "hosts"}) && value.find('$') == value.npos) {
      std::string lines(value);
      std::ranges::replace(lines, ',', '\n');
      launch.slots = slots_of_hosts(lines, "the command's list of hosts");
    } else if (is_any_of(option, {"genv", "env", "export"}) || (option == "x" && !is_slurm)) {
      pass_variables(option, value, next, launch.variables);
    }
  }
}

// In "mpirun -n 8 -host a PROGRAM : -n 7 -host b PROGRAM", the parts add up.
void add_further_programs(Words words, Launch& launch) {
  if (launch.slots.size() == 1 && launch.ranks) launch.slots = {*launch.ranks};
  for (auto colon = std::ranges::find(words, ":"); colon != words.end() && launch.ranks;) {
    const auto end = std::find(colon + 1, words.end(), ":");
    Launch part;
    read_launcher_options({colon, std::find_if(colon, end, is_test_program)}, false, part);
    if (!part.ranks) return launch.ranks.reset();
    launch.ranks = count_in(std::to_string(*launch.ranks + *part.ranks));
    if (part.slots.size() == 1) part.slots = {*part.ranks};
    launch.slots.insert(launch.slots.end(), part.slots.begin(), part.slots.end());
    colon = end;
  }
}

// The words must name a launcher or a test program.
std::optional<Launch> launch_in(Words words, ShellVariables variables) {
  const auto launcher = std::ranges::find_if(words, is_launcher);
  const bool has_launcher = launcher != words.end();
  const auto program =
      std::find_if(has_launcher ? launcher : words.begin(), words.end(), is_test_program);
  Launch launch{.has_launcher = has_launcher, .variables = std::move(variables)};
  for (const std::string& word : Words(words.begin(), program)) {
    if (word.starts_with("HCCL_") && is_assignment(word)) assign(launch.variables, word);
  }
  try {
    read_launcher_options({has_launcher ? launcher : words.begin(), program},
                          has_launcher && launcher->ends_with("srun"), launch);
  } catch (const InputError&) {
    // A launcher of another name is taken to have mpirun's options, but this may be any command
    // that names the test, such as a compiler's.
    if (has_launcher) throw;
    return std::nullopt;
  }
  launch.has_launcher |= launch.counts_ranks;
  std::erase_if(launch.variables, [](const auto& v) { return !v.first.starts_with("HCCL_"); });
  if (program == words.end()) {
    // A script may start the test. Without any option, this is one of the launcher's own messages.
    const bool has_option =
        launcher + 1 != words.end() && launcher[1].size() > 1 && launcher[1].starts_with('-');
    return has_option ? std::optional(launch) : std::nullopt;
  }
  launch.op = operator_in_name(*program);
  read_test_options({program, words.end()}, launch);
  add_further_programs({program, words.end()}, launch);
  return launch;
}

// The words with each quoted command replaced by its own words.
void unwrap(Words words, const ShellVariables& variables, int depth,
            std::vector<std::string>& unwrapped) {
  for (const std::string& written : words) {
    // The length of a line bounds the words that it has, but not those that its variables add.
    if (unwrapped.size() > 100'000) throw InputError("the command has over 100000 words");
    std::string word = expand_variables(written, variables);
    // The shell splits a variable such as ARGS="-p 8 -d fp16" into words.
    const bool is_list = written.starts_with('$') && word.find(' ') != word.npos;
    if (depth == deepest_wrapper || is_assignment(word) || !(is_list || is_quoted_command(word))) {
      unwrapped.push_back(std::move(word));
      continue;
    }
    for (const ShellCommand& inner : split_commands(word)) {
      unwrap(inner.words, variables, depth + 1, unwrapped);
    }
  }
}

}  // namespace

std::optional<Launch> LaunchLines::read(std::string_view line) {
  std::optional<Launch> found;
  for (const ShellCommand& command : split_commands(line)) {
    if (read_assignments(command)) continue;
    // What follows a launch, such as "| tee all_reduce_test", starts no other.
    if (found && found->has_launcher) continue;
    if (std::optional<Launch> launch = read_command(command)) found = std::move(launch);
  }
  if (found && found->has_launcher) for_next_command_.clear();
  return found;
}

// False if the command does anything but set or unset variables.
bool LaunchLines::read_assignments(const ShellCommand& command) {
  Words words = command.words;
  const bool is_traced = words.front().starts_with('+');
  if (const auto prompt = std::ranges::find_if(words, is_prompt_end); prompt != words.end()) {
    words = {prompt + 1, words.end()};
  }
  if (words.empty()) return false;
  ShellVariables& kept = command.follows_hash ? after_hash_ : variables_;
  if (words.front() == "unset") {
    for (const std::string& name : words.subspan(1)) kept.erase(name);
    return true;
  }
  const bool exports = is_any_of(words.front(), {"export", "declare"});
  if (!exports && !std::ranges::all_of(words, is_assignment)) return false;
  for (const std::string& word : words) {
    if (!is_assignment(word)) continue;
    assign(is_traced && !exports ? for_next_command_ : kept, expand_variables(word, variables_));
  }
  return true;
}

std::optional<Launch> LaunchLines::read_command(const ShellCommand& command) const {
  std::vector<std::string> words;
  unwrap(command.words, variables_, 0, words);
  if (std::ranges::none_of(words, is_launcher) && std::ranges::none_of(words, is_test_program)) {
    return std::nullopt;
  }
  ShellVariables variables = for_next_command_;
  if (command.follows_hash) variables.insert(after_hash_.begin(), after_hash_.end());
  variables.insert(variables_.begin(), variables_.end());
  return launch_in(words, std::move(variables));
}

std::optional<Op> operator_in_name(std::string_view path) {
  const std::string word = text::bare_name(base_name(path));
  std::optional<Op> longest;
  for (const Op op : all_ops) {
    if (word.find(text::bare_name(name(op))) == std::string::npos) continue;
    if (!longest || name(op).size() > name(*longest).size()) longest = op;
  }
  return longest;
}

}  // namespace plait::calibrate
