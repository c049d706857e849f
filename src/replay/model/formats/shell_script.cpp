#include "replay/model/formats/shell_script.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/words.hpp"
#include "replay/model/formats/shell_lexer.hpp"

namespace plait::replay::model {
namespace {

/// Whether something runs or succeeds. In this order, "and" is the minimum and "or" the maximum.
enum class Truth : std::uint8_t { no, maybe, yes };

Truth negated(Truth truth) { return static_cast<Truth>(2 - static_cast<int>(truth)); }

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

class ScriptReader {
 public:
  explicit ScriptReader(const std::map<std::string, std::string>& given) : given_(given) {
    for (const auto& [name, value] : given) variables_[name].add(value);
  }

  ShellScript read(std::string_view written, std::string_view path) && {
    for (ShellLexer lexer(written, path, variables_); !lexer.is_done();) interpret(lexer.next());
    for (const auto& [name, value] : variables_) {
      if (const auto known = value.known()) script_.variables[name] = *known;
    }
    return std::move(script_);
  }

 private:
  /// A branch, loop, function or group of commands.
  struct Scope {
    Truth outer_runs = Truth::yes;
    Truth runs = Truth::yes;
    /// Whether an earlier branch of the same `if` has run.
    Truth is_taken = Truth::no;
  };

  Truth scope_runs() const { return std::min(scopes_.back().outer_runs, scopes_.back().runs); }

  /// Whether the command runs, going by the && or || before it.
  Truth link_runs() const {
    if (link_ == ShellCommand::End::if_succeeded) return status_;
    if (link_ == ShellCommand::End::if_failed) return negated(status_);
    // Nothing says whether a function is called.
    return link_ == ShellCommand::End::function_head ? Truth::maybe : Truth::yes;
  }

  /// Returns false if the word is no keyword.
  bool follow_keyword(std::string_view word) {
    Scope& scope = scopes_.back();
    if (word == "if" || word == "{") {
      scopes_.push_back({std::min(scope_runs(), link_runs())});
      link_ = ShellCommand::End::plain;
      is_in_condition_ = word == "if";
    } else if (is_one_of(word, {"for", "while", "until", "case"})) {
      scopes_.push_back({scope_runs(), Truth::maybe});
    } else if (word == "then") {
      scope.runs = std::min(status_, negated(scope.is_taken));
      scope.is_taken = std::max(scope.is_taken, status_);
      is_in_condition_ = false;
    } else if (word == "else" || word == "elif") {
      scope.runs = negated(scope.is_taken);
      is_in_condition_ = word == "elif";
    } else if (is_one_of(word, {"fi", "done", "esac", "}"})) {
      if (scopes_.size() > 1) scopes_.pop_back();
    } else if (word != "do") {
      return false;
    }
    return true;
  }

  void interpret(ShellCommand command) {
    std::vector<ShellText>& words = command.words;
    if (words.empty()) return;
    if (words.size() > 1 && words.front().start() == "function") {
      words.erase(words.begin(), words.begin() + 2);
      link_ = ShellCommand::End::function_head;
      if (words.empty()) return;
    }
    const bool is_loop = words.size() > 1 && words.front().start() == "for";
    auto first = words.begin();
    while (first != words.end() && follow_keyword(first->start())) ++first;
    words.erase(words.begin(), first);
    if (is_loop && !words.empty()) words = {assignment_to(words.front().start())};

    const Truth runs = std::min(scope_runs(), link_runs());
    if (!words.empty()) note_status(words);
    if (runs != Truth::no) run(words, runs, command.line);
    link_ = command.end;
  }

  static ShellText assignment_to(std::string_view name) {
    ShellText word;
    word.add(fmt::format("{}=", name));
    return word;
  }

  /// Outside a condition, a command that is no test is taken to succeed.
  void note_status(const std::vector<ShellText>& words) {
    const std::optional<bool> result = evaluate_test(words);
    const bool is_test = is_in_condition_ ||
                         is_one_of(words.front().start(), {"[", "[[", "test"}) ||
                         words.back().start() == "]]";
    const Truth own = result    ? (*result ? Truth::yes : Truth::no)
                      : is_test ? Truth::maybe
                                : Truth::yes;
    if (link_ == ShellCommand::End::if_succeeded) {
      status_ = std::min(status_, own);
    } else {
      status_ = link_ == ShellCommand::End::if_failed ? std::max(status_, own) : own;
    }
  }

  void run(const std::vector<ShellText>& words, Truth runs, int line) {
    if (words.empty()) return;
    if (is_one_of(words.front().start(), {"export", "declare", "local", "readonly"})) {
      for (const ShellText& word : words) assign(word, runs, line);
      return;
    }
    auto first = words.begin();
    while (first != words.end() && assign(*first, runs, line)) ++first;
    std::vector<ShellWord> all;
    for (; first != words.end(); ++first)
      std::ranges::move(first->words(), std::back_inserter(all));
    if (all.empty() || is_one_of(all.front().text, {"echo", "printf"})) return;
    if (!all.front().text.starts_with("--") || script_.commands.empty()) {
      script_.commands.push_back({{}, line});
    }
    std::ranges::move(all, std::back_inserter(script_.commands.back().words));
  }

  /// Returns false if the word is no assignment.
  bool assign(const ShellText& word, Truth runs, int line) {
    const std::string name(word.start().substr(0, name_length(word.start())));
    const std::string_view sign = word.start().substr(name.size());
    const bool appends = sign.starts_with("+=");
    if (name.empty() || (!appends && !sign.starts_with('='))) return false;
    if (given_.contains(name)) return true;
    const ShellText value = word.without_start(name.size() + (appends ? 2 : 1));
    ShellText& variable = variables_[name];
    if (runs == Truth::yes) {
      if (!appends) variable = {};
      variable.add(value.described(", in " + name));
      return true;
    }
    // Flags that may be added to a list leave those before them known.
    const bool is_list = text::trim(variable.start()).starts_with("--");
    if (is_list && (appends || value.start().starts_with(variable.start()))) {
      variable.add(" ");
    } else {
      variable = {};
    }
    variable.add_unknown(fmt::format("${}, which line {} may set", name, line));
    return true;
  }

  const std::map<std::string, std::string>& given_;
  ShellVariables variables_;
  std::vector<Scope> scopes_{Scope{}};
  ShellCommand::End link_ = ShellCommand::End::plain;
  /// Whether the commands so far, as && and || join them, have succeeded.
  Truth status_ = Truth::yes;
  bool is_in_condition_ = false;
  ShellScript script_;
};

}  // namespace

ShellScript read_shell_script(std::string_view script, std::string_view path,
                              const std::map<std::string, std::string>& given) {
  return ScriptReader(given).read(script, path);
}

}  // namespace plait::replay::model
