#include "replay/model/formats/shell_text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>
#include <utility>

#include "core/text/words.hpp"

namespace plait::replay::model {
namespace {

using Integer = std::optional<std::int64_t>;

Integer integer_of(std::string_view written) {
  written = text::trim(written);
  std::int64_t value = 0;
  const char* end = std::to_address(written.end());
  const auto [stop, error] = std::from_chars(std::to_address(written.begin()), end, value);
  return error == std::errc{} && stop == end ? Integer(value) : std::nullopt;
}

/// It computes in doubles, which hold integers exactly up to `largest`. What fails gives a NaN.
class Arithmetic {
 public:
  using Lookup = std::function<std::optional<std::string>(std::string_view)>;

  Arithmetic(std::string_view expression, const Lookup& variable)
      : rest_(expression), variable_(variable) {}

  Integer value() && {
    const double result = sum(0);
    if (std::isnan(result) || !text::trim(rest_).empty()) return std::nullopt;
    return static_cast<std::int64_t>(result);
  }

 private:
  static constexpr double largest = 1e15;
  static constexpr int deepest = 32;

  static double checked(double value) { return std::abs(value) <= largest ? value : NAN; }

  bool take(char sign) {
    rest_ = text::trim(rest_);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  double sum(int depth) {
    for (double value = product(depth);; value = checked(value)) {
      if (take('+')) {
        value += product(depth);
      } else if (take('-')) {
        value -= product(depth);
      } else {
        return value;
      }
    }
  }

  double product(int depth) {
    for (double value = operand(depth);; value = checked(value)) {
      if (take('*')) {
        value *= operand(depth);
      } else if (take('/')) {
        value = std::trunc(value / operand(depth));
      } else if (take('%')) {
        value = std::fmod(value, operand(depth));
      } else {
        return value;
      }
    }
  }

  double operand(int depth) {
    if (depth > deepest) return NAN;
    if (take('-')) return -operand(depth + 1);
    if (take('(')) {
      const double value = sum(depth + 1);
      return take(')') ? value : NAN;
    }
    const std::size_t name = name_length(rest_);
    const std::string_view word =
        rest_.substr(0, name > 0 ? name : rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(word.size());
    const Integer value = name > 0 ? integer_of(variable_(word).value_or("")) : integer_of(word);
    return value ? checked(static_cast<double>(*value)) : NAN;
  }

  std::string_view rest_;
  const Lookup& variable_;
};

std::optional<bool> compare(const std::string& left, std::string_view sign,
                            const std::string& right) {
  if (sign == "=" || sign == "==" || sign == "!=") {
    if (right.find_first_of("*?[") != std::string::npos) return std::nullopt;  // It is a pattern.
    return (left == right) == (sign != "!=");
  }
  const Integer a = integer_of(left);
  const Integer b = integer_of(right);
  if (!a || !b) return std::nullopt;
  if (sign == "-eq" || sign == "-ne") return (*a == *b) == (sign == "-eq");
  if (sign == "-lt" || sign == "-ge") return (*a < *b) == (sign == "-lt");
  if (sign == "-gt" || sign == "-le") return (*a > *b) == (sign == "-gt");
  return std::nullopt;
}

}  // namespace

void ShellText::add(std::string_view known) {
  if (known.empty()) return;
  if (parts_.empty() || !parts_.back().is_known) parts_.emplace_back();
  parts_.back().text += known;
  size_ += known.size();
}

void ShellText::add_unknown(std::string what) {
  size_ += what.size() + sizeof(Part);
  parts_.push_back({std::move(what), false});
}

void ShellText::add(const ShellText& other) {
  for (const Part& part : other.parts_) part.is_known ? add(part.text) : add_unknown(part.text);
}

std::optional<std::string> ShellText::known() const {
  if (!std::ranges::all_of(parts_, &Part::is_known)) return std::nullopt;
  return std::string(start());
}

std::string ShellText::first_unknown() const {
  const auto part = std::ranges::find(parts_, false, &Part::is_known);
  return part == parts_.end() ? "" : part->text;
}

std::string_view ShellText::start() const {
  if (parts_.empty() || !parts_.front().is_known) return {};
  return parts_.front().text;
}

ShellText ShellText::without_start(std::size_t length) const {
  ShellText rest = *this;
  if (length > 0) rest.parts_.front().text.erase(0, length);
  rest.size_ -= length;
  return rest;
}

ShellText ShellText::described(std::string_view suffix) const {
  ShellText result;
  for (const Part& part : parts_) {
    if (part.is_known) {
      result.add(part.text);
    } else {
      result.add_unknown(part.text +
                         std::string(part.text.find(',') == std::string::npos ? suffix : ""));
    }
  }
  return result;
}

std::vector<ShellWord> ShellText::words() const {
  std::vector<ShellWord> words;
  bool is_open = false;
  const auto current = [&]() -> ShellWord& {
    return std::exchange(is_open, true) ? words.back() : words.emplace_back();
  };
  for (const Part& part : parts_) {
    if (!part.is_known) {
      if (ShellWord& word = current(); word.unknown.empty()) word.unknown = part.text;
      continue;
    }
    for (const char character : part.text) {
      if (std::isspace(static_cast<unsigned char>(character)) != 0) {
        is_open = false;
      } else {
        current().text += character;
      }
    }
  }
  return words;
}

Integer evaluate_arithmetic(std::string_view expression, const Arithmetic::Lookup& variable) {
  return Arithmetic(expression, variable).value();
}

std::optional<bool> evaluate_test(const std::vector<ShellText>& command) {
  std::vector<std::string> words;
  for (const ShellText& word : command) {
    std::optional<std::string> known = word.known();
    if (!known) return std::nullopt;
    words.push_back(std::move(*known));
  }
  if (words.size() == 1 && (words[0] == "true" || words[0] == "false")) return words[0] == "true";
  const bool is_bracketed = words.size() > 2 && words.front().starts_with('[');
  if (is_bracketed && words.back().starts_with(']')) {
    words.pop_back();
  } else if (words.empty() || words.front() != "test") {
    return std::nullopt;
  }
  if (words.size() == 3 && (words[1] == "-z" || words[1] == "-n")) {
    return words[2].empty() == (words[1] == "-z");
  }
  return words.size() == 4 ? compare(words[1], words[2], words[3]) : std::nullopt;
}

std::size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text.front())) != 0) return 0;
  const auto ends_name = [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; };
  return std::ranges::find_if(text, ends_name) - text.begin();
}

}  // namespace plait::replay::model
