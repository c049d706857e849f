// Reads a step from YAML. Errors are InputErrors that name file and line.
#pragma once

#include <string>
#include <string_view>

#include "replay/source.hpp"

namespace plait::replay {

inline constexpr Bytes largest_step_file = Bytes{32} << 20;
/// Of a step file, with every repeat written out.
inline constexpr int most_actions = 1'000'000;

/// A file of counts is looked for beside `path`.
Source read_step(std::string_view yaml, const std::string& path);
inline Step parse_step(std::string_view yaml, const std::string& path) {
  return read_step(yaml, path).step;
}

}  // namespace plait::replay
