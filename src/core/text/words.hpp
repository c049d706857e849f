// Matching the names that users type, and suggesting what they meant.
#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::text {

/// Without white space at either end, no-break and ideographic spaces included.
std::string_view trim(std::string_view text);
/// Trimmed pieces, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string lower(std::string_view text);
/// With a plain space for each no-break or ideographic one, as web pages and Chinese keyboards
/// give.
std::string with_plain_spaces(std::string_view text);

/// How often `word` stands in the text, in any letter case.
int count_word(const std::string& text, const char* word);

/// In lower case, without spaces, '-' and '_'.
std::string bare_name(std::string_view text);
/// Whether their bare names are equal: "ReduceScatter" is "reduce_scatter".
bool same_name(std::string_view a, std::string_view b);

/// A user's text for a message: in quotes, on one line, and cut short if it is long.
std::string quote(std::string_view text);

/// The choice that `word` may be a misspelling or a part of.
std::optional<std::string_view> closest(std::string_view word,
                                        const std::vector<std::string_view>& choices);
/// "did you mean 'x'?" if a choice is close to `word`, and otherwise "expected a, b or c".
std::string suggest(std::string_view word, const std::vector<std::string_view>& choices);

/// The position of the choice with the same name. Otherwise throws InputError, as
/// "unknown operator 'alreduce'; did you mean 'allreduce'?" when `what` is "operator".
std::size_t choose(std::string_view what, std::string_view word,
                   const std::vector<std::string_view>& choices);

/// The same for values that have a name(), as in choose_value("operator", word, all_ops).
template <class Values>
auto choose_value(std::string_view what, std::string_view word, const Values& values) {
  std::vector<std::string_view> names;
  names.reserve(std::size(values));
  for (const auto& value : values) names.push_back(name(value));
  return values[choose(what, word, names)];
}

}  // namespace plait::text
