// Keeps users' text as text in what we write.
#pragma once

#include <string>
#include <string_view>

namespace plait::text {

/// Valid UTF-8 without control characters, for a terminal. Whatever else there is becomes U+FFFD.
std::string printable(std::string_view text);

/// For the content or a quoted attribute of HTML or SVG.
std::string escape_html(std::string_view text);

/// One field, quoted if it must be. Text that a spreadsheet would run as a formula gets a leading
/// apostrophe.
std::string escape_csv(std::string_view text);

/// A JSON string with its quotes, which is also safe inside an HTML script element.
std::string json_string(std::string_view text);

}  // namespace plait::text
