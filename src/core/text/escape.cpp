#include "core/text/escape.hpp"

#include <utf8.h>

#include <algorithm>

namespace plait::text {
namespace {

constexpr std::string_view replacement = "\uFFFD";

bool is_control(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  return lead < 0x20 || lead == 0x7F ||
         (lead == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0);
}

/// Joins what `escape` makes of each character. Bytes that are not UTF-8 are replaced.
template <class Escape>
std::string map_characters(std::string_view text, Escape escape) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const std::size_t length = first_character_size(text);
    result += escape(length == 0 ? replacement : text.substr(0, length));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

}  // namespace

std::size_t first_character_size(std::string_view text) {
  constexpr std::size_t longest_character = 4;
  text = text.substr(0, longest_character);
  if (utf8::find_invalid(text.begin(), text.end()) == text.begin()) return 0;
  auto end = text.begin();
  utf8::unchecked::next(end);
  return end - text.begin();
}

std::string printable(std::string_view text) {
  return map_characters(text, [](std::string_view c) { return is_control(c) ? replacement : c; });
}

std::string escape_html(std::string_view text) {
  return map_characters(text, [](std::string_view c) -> std::string_view {
    switch (c[0]) {
      case '&': return "&amp;";
      case '<': return "&lt;";
      case '>': return "&gt;";
      case '"': return "&quot;";
      case '\'': return "&#39;";
      case '\n':
      case '\t': return c;
      // XML has no way to write these.
      default: return is_control(c) || c == "\uFFFE" || c == "\uFFFF" ? replacement : c;
    }
  });
}

std::string escape_csv(std::string_view text) {
  std::string field = map_characters(text, [](std::string_view c) -> std::string_view {
    if (c == "\"") return "\"\"";
    return is_control(c) && c != "\n" ? replacement : c;
  });
  const std::size_t first = field.find_first_not_of(" \n");
  const bool number =
      field.starts_with('-') && field.find_first_not_of("0123456789.", 1) == std::string::npos;
  if (first != std::string::npos && std::string_view("=+-@").find(field[first]) != field.npos &&
      !number) {
    field.insert(0, 1, '\'');
  }
  return field.find_first_of(",;\"\n") == std::string::npos ? field : '"' + field + '"';
}

}  // namespace plait::text
