// Writes a step as the YAML that step_file.hpp reads.
#pragma once

#include <string>

#include "replay/source.hpp"

namespace plait::replay {

/// Equal stretches of actions become a `repeat`. Names that the reader would confuse are numbered.
/// The source's notes become comments.
std::string write_step(const Source& source);

}  // namespace plait::replay
