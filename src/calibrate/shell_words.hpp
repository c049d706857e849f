// Splits a line of shell into commands and words. Nothing is run.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace plait::calibrate {

using ShellVariables = std::map<std::string, std::string, std::less<>>;

struct ShellCommand {
  /// Without their quotes.
  std::vector<std::string> words{};
  /// A '#' came before it. In a log, that may start a comment or be root's prompt.
  bool follows_hash = false;
};

/// Commands end at ';', '&', '|' and '#'. A quote that is never closed ends with the line.
std::vector<ShellCommand> split_commands(std::string_view written);

/// Replaces $NAME, ${NAME} and ${NAME:-default}. A variable that is not known stays as written, and
/// so does the whole word if the result would be too long for any setting.
std::string expand_variables(std::string_view word, const ShellVariables& variables);

/// Whether it has the form NAME=value.
bool is_assignment(std::string_view word);

}  // namespace plait::calibrate
