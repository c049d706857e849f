// Reads a step from YAML. Errors are InputErrors that name file and line.
#pragma once

#include <string>
#include <string_view>

#include "replay/source.hpp"

namespace plait::replay {

inline constexpr Bytes largest_step_file = Bytes{32} << 20;

/// Text that lists `steps` is returned as it is, and text that describes a `model` as its steps.
std::string expand_model(const std::string& yaml, const std::string& path);

/// A file of counts is looked for beside `path`.
Source read_step(std::string_view yaml, const std::string& path);
inline Step parse_step(std::string_view yaml, const std::string& path) {
  return read_step(yaml, path).step;
}

}  // namespace plait::replay
