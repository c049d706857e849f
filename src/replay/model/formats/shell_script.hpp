// Finds the commands that a shell script would run, as far as reading it can tell.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "replay/model/formats/shell_text.hpp"

namespace plait::replay::model {

struct ShellScript {
  struct Command {
    /// Divided at all white space, quoted or not, so that `bash -c "..."` shows its command.
    std::vector<ShellWord> words;
    int line = 0;
  };

  /// Without assignments, and without the commands that a condition is known to rule out. A line
  /// that begins with a flag continues the command before it.
  std::vector<Command> commands;
  /// The last values of the variables that are known.
  std::map<std::string, std::string, std::less<>> variables;
};

/// The script cannot change the variables that are `given`. What depends on a command's output, on
/// the environment or on a condition that is not a plain comparison is left unknown.
ShellScript read_shell_script(std::string_view script, std::string_view path,
                              const std::map<std::string, std::string>& given = {});

}  // namespace plait::replay::model
