// Splits a line of a hostfile or of a tool's listing.
#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "core/text/words.hpp"

namespace plait {

/// The pieces between runs of white space, no-break and ideographic spaces included.
inline std::vector<std::string> words_of_line(std::string_view line) {
  std::istringstream stream(text::with_plain_spaces(line));
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

}  // namespace plait
