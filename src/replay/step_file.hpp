// Reads a step from YAML. Errors are InputErrors that name file and line.
#pragma once

#include <string>
#include <string_view>

#include "replay/step.hpp"

namespace plait::replay {

/// Text that lists `steps` is returned as it is, and text that describes a `model` as its steps.
std::string expand_model(const std::string& yaml, const std::string& path);

/// A file of counts is looked for beside `path`.
Step parse_step(std::string_view yaml, const std::string& path);

}  // namespace plait::replay
