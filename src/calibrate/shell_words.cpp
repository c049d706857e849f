// wordexp(3) cannot do this job: it refuses ';' and '|', and expands from our own environment.
#include "calibrate/shell_words.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

namespace plait::calibrate {
namespace {

constexpr std::size_t longest_expansion = 4096;

std::string_view leading_name(std::string_view text) {
  const auto end =
      std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return text.substr(0, end - text.begin());
}

// Word processors and chat programs curl the quotes of a pasted command.
std::string with_plain_quotes(std::string_view line) {
  constexpr std::pair<std::string_view, char> curled[] = {
      {"\u201C", '"'}, {"\u201D", '"'}, {"\u2018", '\''}, {"\u2019", '\''}};
  std::string plain;
  while (!line.empty()) {
    const auto* quote = std::ranges::find_if(
        curled, [&](const auto& entry) { return line.starts_with(entry.first); });
    const bool is_curled = quote != std::end(curled);
    plain += is_curled ? quote->second : line.front();
    line.remove_prefix(is_curled ? quote->first.size() : 1);
  }
  return plain;
}

}  // namespace

std::vector<ShellCommand> split_commands(std::string_view written) {
  const std::string line = with_plain_quotes(written);
  std::vector<ShellCommand> commands(1);
  bool is_in_word = false;
  const auto word = [&]() -> std::string& {
    if (!std::exchange(is_in_word, true)) commands.back().words.emplace_back();
    return commands.back().words.back();
  };
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '\\' && quote != '\'' && at + 1 < line.size()) {
      word() += line[++at];
    } else if (quote != 0 && c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
      word();
    } else if (quote == 0 && (c == ' ' || c == '\t')) {
      is_in_word = false;
    } else if (quote == 0 && c == '>') {
      // A redirection ends the word before it, as in "-p 8>log".
      is_in_word = false;
      word() += c;
    } else if (quote == 0 && (c == ';' || c == '&' || c == '|' || (c == '#' && !is_in_word))) {
      commands.push_back({.follows_hash = c == '#' || commands.back().follows_hash});
      is_in_word = false;
    } else {
      word() += c;
    }
  }
  std::erase_if(commands, [](const ShellCommand& command) { return command.words.empty(); });
  return commands;
}

std::string expand_variables(std::string_view word, const ShellVariables& variables) {
  std::string expanded;
  for (std::string_view rest = word; !rest.empty();) {
    if (expanded.size() > longest_expansion) return std::string(word);
    const bool is_braced = rest.starts_with("${");
    const std::string_view name =
        rest[0] == '$' ? leading_name(rest.substr(is_braced ? 2 : 1)) : "";
    const std::size_t length = is_braced ? rest.find('}') + 1 : name.size() + 1;
    if (length == 0) return std::string(word);
    const std::string_view modifier =
        is_braced ? rest.substr(2 + name.size(), length - name.size() - 3) : "";
    const bool has_default = modifier.starts_with(":-");
    const auto known = variables.find(name);
    if (known != variables.end() && (modifier.empty() || has_default)) {
      expanded += known->second;
    } else {
      expanded += has_default ? modifier.substr(2) : rest.substr(0, length);
    }
    rest.remove_prefix(length);
  }
  return expanded;
}

bool is_assignment(std::string_view word) {
  const std::string_view name = leading_name(word);
  return !name.empty() && word.substr(name.size()).starts_with('=');
}

}  // namespace plait::calibrate
