// Reads a step from YAML. Errors are InputErrors that name file and line.
#pragma once

#include <string>
#include <string_view>

#include "replay/step.hpp"

namespace plait::replay {

/// With every repeat written out: actions, and the ranks that they name in all.
inline constexpr std::size_t most_actions = 1'000'000;
inline constexpr std::size_t most_rank_actions = 200'000'000;

/// Text that lists `steps` is returned as it is, and text that describes a `model` as its steps.
std::string expand_model(const std::string& yaml, const std::string& path);

/// A file of counts is looked for beside `path`.
Step parse_step(std::string_view yaml, const std::string& path);

}  // namespace plait::replay
