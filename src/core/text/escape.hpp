// Escapes users' text, so that a terminal, a browser or a spreadsheet shows it and never runs it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace plait::text {

/// How many bytes the first character has, or 0 if the text is empty or starts with invalid UTF-8.
std::size_t first_character_size(std::string_view text);

/// Valid UTF-8 without control characters, for a terminal. Whatever else there is becomes U+FFFD.
std::string printable(std::string_view text);

/// For the content or a quoted attribute of HTML or SVG.
std::string escape_html(std::string_view text);

/// One field, quoted if it must be. Text that a spreadsheet would run as a formula gets a leading
/// apostrophe.
std::string escape_csv(std::string_view text);

}  // namespace plait::text
