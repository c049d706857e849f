#include "core/text/words.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>

#include "core/text/escape.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

constexpr std::size_t longest_quote = 80;
constexpr std::size_t longest_list = 500;

char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

/// The characters that matter when names are compared, in lower case.
auto letters_of(std::string_view name) {
  return trim(name) | std::views::filter([](char c) { return c != ' ' && c != '-' && c != '_'; }) |
         std::views::transform(lower_letter);
}

/// How many insertions, deletions, substitutions and swaps of neighbours turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::array<std::string_view, 8> spaces{" ",      "\t",     "\n",     "\r",
                                                   "\u00A0", "\u202F", "\u3000", "\uFEFF"};
  const auto graphic = [](char c) { return c > ' ' && c <= '~'; };
  for (std::size_t before = 0; !text.empty() && before != text.size();) {
    if (graphic(text.front()) && graphic(text.back())) break;
    before = text.size();
    for (const std::string_view space : spaces) {
      while (text.starts_with(space)) text.remove_prefix(space.size());
      while (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), lower_letter);
  return result;
}

std::string with_plain_spaces(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const std::size_t odd = text.starts_with("\u00A0") ? 2 : text.starts_with("\u3000") ? 3 : 0;
    plain += odd > 0 ? ' ' : text[0];
    text.remove_prefix(std::max<std::size_t>(odd, 1));
  }
  return plain;
}

int count_word(const std::string& text, const char* word) {
  // Not strcasestr, whose every call AddressSanitizer checks against the whole text.
  const std::string wanted = lower(word);
  const auto same = [](char a, char b) { return lower_letter(a) == b; };
  int count = 0;
  for (auto at = text.begin();
       (at = std::search(at, text.end(), wanted.begin(), wanted.end(), same)) != text.end(); ++at) {
    ++count;
  }
  return count;
}

std::string bare_name(std::string_view text) {
  auto letters = letters_of(text);
  return {letters.begin(), letters.end()};
}

bool same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(letters_of(a), letters_of(b));
}

std::string quote(std::string_view text) {
  std::size_t end = 0;
  while (end < std::min(text.size(), longest_quote)) {
    end += std::max<std::size_t>(first_character_size(text.substr(end)), 1);
  }
  return fmt::format("'{}{}'", printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

std::optional<std::string_view> closest(std::string_view word,
                                        const std::vector<std::string_view>& choices) {
  const std::string typed = bare_name(word.substr(0, longest_quote));
  std::optional<std::string_view> best;
  std::size_t least = typed.size() / 3 + 1;
  std::vector<std::string_view> containing;
  for (const std::string_view choice : choices) {
    const std::string known = bare_name(choice.substr(0, longest_quote));
    if (const std::size_t distance = edit_distance(typed, known); distance < least) {
      least = distance;
      best = choice;
    }
    if (typed.size() >= 2 && known.find(typed) != std::string::npos) containing.push_back(choice);
  }
  return !best && containing.size() == 1 ? containing[0] : best;
}

std::string suggest(std::string_view word, const std::vector<std::string_view>& choices) {
  if (const auto meant = closest(word, choices))
    return fmt::format("did you mean {}?", quote(*meant));

  std::string list = choices.empty() ? "expected none" : "expected ";
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (i > 0) list += i + 1 == choices.size() ? " or " : ", ";
    // Choices can be users' names, of any number and length.
    if (list.size() > longest_list) return list + "...";
    list += printable(choices[i].substr(0, longest_quote));
  }
  return list;
}

std::size_t choose(std::string_view what, std::string_view word,
                   const std::vector<std::string_view>& choices) {
  auto found = std::ranges::find(choices, word);
  if (found == choices.end()) {
    found = std::ranges::find(choices, bare_name(word), bare_name);
  }
  if (found == choices.end()) {
    throw InputError(fmt::format("unknown {} {}; {}", what, quote(word), suggest(word, choices)));
  }
  return found - choices.begin();
}

}  // namespace plait::text
