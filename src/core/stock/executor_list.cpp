#include "core/stock/executor_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

class ExecutorListChecker {
 public:
  explicit ExecutorListChecker(std::string_view list) : rest_(list) {}

  void check() {
    while (!at_end()) {
      check_entry();
      if (!at_end()) expect(';');
    }
  }

 private:
  void check_entry() {
    std::string word = next_word();
    if (accept(':')) {
      require_known("operator", word,
                    {"allgather", "allgatherv", "allreduce", "alltoall", "alltoallv", "alltoallvc",
                     "broadcast", "reduce", "reducescatter", "reducescatterv", "scatter"});
      word = next_word();
    }
    const bool negated = word == "not" && accept('(');
    check_executor(negated ? next_word() : word);
    if (negated) expect(')');
  }

  void check_executor(const std::string& word) {
    if (!accept('{')) return check_template(word);
    require_known("executor", word,
                  {"sole", "sequence", "parallel", "pipeline", "concur", "strictordered"});
    if (accept('}')) return;
    check_item();
    while (accept(',')) check_item();
    expect('}');
  }

  void check_item() {
    constexpr std::string_view level = "level";
    std::string word = next_word();
    const bool is_level = word.starts_with(level) && word != level &&
                          word.find_first_not_of("0123456789", level.size()) == std::string::npos;
    if (is_level && accept('=')) word = next_word();
    const bool negated = word == "not" && accept('(');
    check_template(negated ? next_word() : word);
    if (negated) expect(')');
  }

  static void check_template(std::string word) {
    std::erase(word, '_');
    require_known("template", word,
                  {"mesh", "mesh2die", "meshoneshot", "meshtwoshot", "meshconcur", "meshconcurrent",
                   "meshmultilink", "meshchunk", "meshchunktwoshot", "nhr", "nhrmultilink",
                   "nhraicpureduce", "nhrsinglechannel"});
  }

  static void require_known(std::string_view what, std::string_view word,
                            const std::vector<std::string_view>& choices) {
    if (std::ranges::find(choices, word) != choices.end()) return;
    throw InputError(
        fmt::format("unknown {} {}; {}", what, text::quote(word), text::suggest(word, choices)));
  }

  /// Skips white space first, as do all the functions below.
  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n\v\f\r"), rest_.size()));
    return rest_.empty();
  }

  bool accept(char mark) {
    if (at_end() || rest_.front() != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char mark) {
    if (!accept(mark)) refuse_rest(fmt::format("'{}'", mark));
  }

  /// In lower case.
  std::string next_word() {
    const auto in_word = [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
             c == '_' || c == '-';
    };
    if (at_end() || !in_word(rest_.front())) refuse_rest("a name");
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    rest_.remove_prefix(word.size());
    return text::lower(word);
  }

  [[noreturn]] void refuse_rest(std::string_view wanted) const {
    throw InputError(fmt::format("expected {} {}", wanted,
                                 rest_.empty() ? "at the end" : "before " + text::quote(rest_)));
  }

  std::string_view rest_;
};

}  // namespace

void check_executor_list(std::string_view list) { ExecutorListChecker(list).check(); }

}  // namespace plait
