// A training job as the flags of Megatron and MindSpeed-LLM.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/model/formats/flags.hpp"
#include "replay/model/training.hpp"

namespace plait::replay::model {

/// What was assumed, and what may make the result wrong, a sentence each.
struct Remarks {
  std::vector<std::string> notes{};
  std::vector<std::string> warnings{};
};

/// With Megatron's defaults. Flags state no data degree, so it is 1, and a global batch that they
/// do not state is 0. Throws InputError for a flag that is missing or invalid.
Training training_of(const Flags& flags, Remarks& remarks);

/// The number of NPUs that the launcher's flags ask for, if they do.
std::optional<int> ranks_of(const Flags& flags, Remarks& remarks);

/// The flags from which `training_of` gives this job again.
std::string flags_of(Training training);

}  // namespace plait::replay::model
