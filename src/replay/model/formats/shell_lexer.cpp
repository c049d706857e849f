#include "replay/model/formats/shell_lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text/file.hpp"
#include "core/text/words.hpp"

namespace plait::replay::model {
namespace {

/// Of all expansions together. A few lines that double a variable would otherwise fill any memory.
constexpr std::size_t most_expanded = std::size_t{4} << 20;
constexpr int deepest_expansion = 32;
constexpr std::string_view digits = "0123456789";

bool starts_with_one_of(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text.front()) != std::string_view::npos;
}

}  // namespace

char ShellLexer::take() {
  const char character = rest_.front();
  rest_.remove_prefix(1);
  if (character == '\n') ++line_;
  return character;
}

bool ShellLexer::take(std::string_view expected) {
  if (!rest_.starts_with(expected)) return false;
  for (std::size_t count = 0; count < expected.size(); ++count) take();
  return true;
}

void ShellLexer::skip_blanks() {
  while (take(" ") || take("\t") || take("\\\n")) continue;
}

void ShellLexer::skip_line() { rest_.remove_prefix(std::min(rest_.size(), rest_.find('\n'))); }

void ShellLexer::skip_redirection() {
  const bool is_here_document = !take("<<<") && (take("<<-") || take("<<"));
  while (starts_with_one_of(rest_, "<>&")) take();
  skip_blanks();
  const ShellText target = read_word();
  if (is_here_document) delimiters_.emplace_back(target.start());
}

void ShellLexer::skip_here_documents() {
  for (const std::string& delimiter : std::exchange(delimiters_, {})) {
    for (bool is_last = false; !is_last && !rest_.empty(); take("\n")) {
      is_last = text::trim(rest_.substr(0, rest_.find('\n'))) == delimiter;
      skip_line();
    }
  }
}

void ShellLexer::fail_unclosed(int line, std::string_view opening) const {
  text::fail_at(path_, line, fmt::format("the {} that opens here is never closed", opening));
}

ShellCommand ShellLexer::next() {
  using enum ShellCommand::End;
  ShellCommand command{.line = line_};
  for (skip_blanks(); !rest_.empty(); skip_blanks()) {
    const std::size_t descriptor = std::min(rest_.size(), rest_.find_first_not_of(digits));
    if (starts_with_one_of(rest_.substr(descriptor), "<>") || rest_.starts_with("&>")) {
      rest_.remove_prefix(descriptor);
      skip_redirection();
    } else if (rest_.starts_with('#')) {
      skip_line();
    } else if (starts_with_one_of(rest_, "\n;&|()")) {
      command.end = take("&&")   ? if_succeeded
                    : take("||") ? if_failed
                    : take("()") ? function_head
                                 : plain;
      if (command.end == plain && take() == '\n') skip_here_documents();
      break;
    } else {
      command.words.push_back(read_word());
    }
  }
  return command;
}

ShellText ShellLexer::read_word() {
  ShellText word;
  while (!rest_.empty() && !starts_with_one_of(rest_, " \t\n;&|()<>")) {
    if (take("\\\n")) continue;
    const int line = line_;
    const char character = take();
    if (character == '\\') {
      if (!rest_.empty()) word.add(std::string(1, take()));
    } else if (character == '\'') {
      while (!take("'")) {
        if (rest_.empty()) fail_unclosed(line, "quote");
        word.add(std::string(1, take()));
      }
    } else if (character == '"') {
      read_quoted(word, '"');
    } else if (character == '`') {
      word.add_unknown(fmt::format("`{}`", read_bracketed('\0', '`')));
    } else if (character == '$') {
      read_expansion(word);
    } else {
      word.add({&character, 1});
      if (character == '=' && depth_ == 0 && take("(")) read_array(word);
    }
  }
  return word;
}

void ShellLexer::read_array(ShellText& word) {
  const int line = line_;
  ++depth_;
  while (!take(")")) {
    if (rest_.empty()) fail_unclosed(line, "bracket");
    word.add(" ");
    if (rest_.starts_with('#')) {
      skip_line();
    } else if (starts_with_one_of(rest_, " \t\n;&|(<>")) {
      take();
    } else {
      word.add(read_word());
    }
  }
  --depth_;
}

void ShellLexer::read_quoted(ShellText& word, char closing) {
  const int line = line_;
  while (!take({&closing, 1})) {
    if (rest_.empty()) fail_unclosed(line, closing == '"' ? "quote" : "bracket");
    if (take("\\\n") || take("\"")) continue;
    const char character = take();
    if (character == '\\' && starts_with_one_of(rest_, "$`\"\\")) {
      word.add(std::string(1, take()));
    } else if (character == '`') {
      word.add_unknown(fmt::format("`{}`", read_bracketed('\0', '`')));
    } else if (character == '$') {
      read_expansion(word);
    } else {
      word.add({&character, 1});
    }
  }
}

std::string_view ShellLexer::read_bracketed(char opening, char closing) {
  const int line = line_;
  const std::string_view all = rest_;
  for (int open = 1; open > 0;) {
    if (rest_.empty()) fail_unclosed(line, closing == '`' ? "quote" : "bracket");
    const char character = take();
    open += character == closing ? -1 : character == opening ? 1 : 0;
  }
  return all.substr(0, all.size() - rest_.size() - 1);
}

void ShellLexer::read_expansion(ShellText& word) {
  if (++depth_ > deepest_expansion) text::fail_at(path_, line_, "expansions nest too deeply");
  const std::size_t name = starts_with_one_of(rest_, digits) ? 1 : name_length(rest_);
  if (take("((")) {
    read_arithmetic(word);
  } else if (take("(")) {
    word.add_unknown(fmt::format("$({})", read_bracketed('(', ')')));
  } else if (take("{")) {
    read_braces(word);
  } else if (name > 0) {
    add_variable(word, rest_.substr(0, name));
    rest_.remove_prefix(name);
  } else if (starts_with_one_of(rest_, "?$!#")) {
    word.add_unknown({'$', take()});
  } else if (!take("@") && !take("*")) {  // The script's own arguments are taken to be none.
    word.add("$");
  }
  --depth_;
}

/// The length of an array, as in ${#HOSTS[@]}. Its items are taken to hold no spaces.
void ShellLexer::read_length(ShellText& word) {
  const std::string_view written = read_bracketed('{', '}');
  const std::string_view name = written.substr(0, name_length(written));
  ShellText array;
  add_variable(array, name);
  if (written.substr(name.size()) == "[@]" && array.known()) {
    return word.add(std::to_string(array.words().size()));
  }
  word.add_unknown(fmt::format("${{#{}}}", written));
}

void ShellLexer::read_braces(ShellText& word) {
  if (take("#")) return read_length(word);
  const std::string_view name = rest_.substr(
      0, starts_with_one_of(rest_, digits) ? rest_.find_first_not_of(digits) : name_length(rest_));
  rest_.remove_prefix(name.size());
  if (name.empty() && take("@}")) return;
  if (take("}") || take("[@]}") || take("[*]}")) return add_variable(word, name);
  const bool replaces_empty = take(":-") || take(":=");
  if (!replaces_empty && !take("-")) {
    return word.add_unknown(fmt::format("${{{}{}}}", name, read_bracketed('{', '}')));
  }
  ShellText otherwise;
  read_quoted(otherwise, '}');
  const auto variable = variables_.find(name);
  if (variable == variables_.end() || (replaces_empty && variable->second.size() == 0)) {
    return word.add(otherwise);
  }
  add_variable(word, name);
}

void ShellLexer::read_arithmetic(ShellText& word) {
  const int line = line_;
  ShellText expression;
  for (int open = 2; open > 0;) {
    if (rest_.empty()) fail_unclosed(line, "bracket");
    const char character = take();
    open += character == ')' ? -1 : character == '(' ? 1 : 0;
    if (character == '$') {
      read_expansion(expression);
    } else if (open > 0) {
      expression.add({&character, 1});
    }
  }
  const std::optional<std::string> written = expression.known();
  if (!written) return word.add_unknown(expression.first_unknown());
  const auto value_of = [this](std::string_view name) {
    ShellText value;
    add_variable(value, name);
    return value.known();
  };
  const std::optional<std::int64_t> value = evaluate_arithmetic("(" + *written, value_of);
  value ? word.add(std::to_string(*value)) : word.add_unknown(fmt::format("$(({})", *written));
}

void ShellLexer::add_variable(ShellText& word, std::string_view name) {
  const auto variable = variables_.find(name);
  if (variable == variables_.end()) return word.add_unknown(fmt::format("${}", name));
  expanded_ += variable->second.size();
  if (expanded_ > most_expanded) {
    text::fail_at(path_, line_, "the script's variables expand to more than the limit of 4 MiB");
  }
  word.add(variable->second);
}

}  // namespace plait::replay::model
