// Finds the commands that started hccl_test among the lines of a log, with their variables.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calibrate/shell_words.hpp"
#include "plait/types.hpp"

namespace plait::calibrate {

/// What one command says. A value that rests on an unknown shell variable is left out.
struct Launch {
  /// False if the line only names the test program, as a title may.
  bool has_launcher = false;
  std::optional<Op> op{};
  /// Whether it has an option such as -n. Without one, a launcher fills all slots.
  bool counts_ranks = false;
  std::optional<int> ranks{};
  std::optional<int> servers{};
  /// The launcher's -ppn, or another option of that meaning.
  std::optional<int> ranks_per_server{};
  /// For each host that the command lists, its number of ranks, or 0 if it gives none.
  std::vector<int> slots{};
  std::string hostfile{};
  /// The test's own options, by their letters: "--npus=4" is {'p', "4"}.
  std::map<char, std::string> options{};
  /// Those whose names start with HCCL_. One whose value the log does not show has a '$' in it.
  ShellVariables variables{};
};

/// Reads a log's lines in order, since a command sees the variables that earlier lines set.
class LaunchLines {
 public:
  /// The line must be whole, with any continuations joined. Throws InputError for a bad count.
  std::optional<Launch> read(std::string_view line);

 private:
  bool read_assignments(const ShellCommand& command);
  std::optional<Launch> read_command(const ShellCommand& command) const;

  ShellVariables variables_;
  /// Set after a '#'. They count only if the launch follows one too, which shows it to be a prompt.
  ShellVariables after_hash_;
  /// `set -x` prints the assignments before a command as lines of their own.
  ShellVariables for_next_command_;
};

/// The operator of a program such as ./bin/all_reduce_test, or of a log that is named after it.
std::optional<Op> operator_in_name(std::string_view path);

}  // namespace plait::calibrate
