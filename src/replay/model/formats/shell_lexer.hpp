// Divides a shell script into commands, and expands their words. Nothing is run.
#pragma once

#include <map>

#include "replay/model/formats/shell_text.hpp"

namespace plait::replay::model {

using ShellVariables = std::map<std::string, ShellText, std::less<>>;

struct ShellCommand {
  /// What follows a command, and so says when the next one runs.
  enum class End : std::uint8_t { plain, if_succeeded, if_failed, function_head };

  /// Without quotes and redirections. An array is one word, with spaces between its items.
  std::vector<ShellText> words{};
  End end = End::plain;
  int line = 0;
};

class ShellLexer {
 public:
  /// Errors name `path`. The variables may change between commands.
  ShellLexer(std::string_view script, std::string_view path, const ShellVariables& variables)
      : rest_(script), path_(path), variables_(variables) {}

  bool is_done() const { return rest_.empty(); }
  /// Throws InputError for a quote or bracket that is never closed, and if expansions grow too
  /// long.
  ShellCommand next();

 private:
  char take();
  bool take(std::string_view expected);
  void skip_blanks();
  void skip_line();
  void skip_redirection();
  void skip_here_documents();
  [[noreturn]] void fail_unclosed(int line, std::string_view opening) const;

  ShellText read_word();
  void read_array(ShellText& word);
  /// Up to and without `closing`, expanding as between double quotes.
  void read_quoted(ShellText& word, char closing);
  /// As it is written, up to the bracket that closes one which has been taken.
  std::string_view read_bracketed(char opening, char closing);
  void read_expansion(ShellText& word);
  void read_length(ShellText& word);
  void read_braces(ShellText& word);
  void read_arithmetic(ShellText& word);
  void add_variable(ShellText& word, std::string_view name);

  std::string_view rest_;
  std::string_view path_;
  const ShellVariables& variables_;
  int line_ = 1;
  int depth_ = 0;
  std::size_t expanded_ = 0;
  /// The lines that end the here-documents which begin after this line.
  std::vector<std::string> delimiters_;
};

}  // namespace plait::replay::model
