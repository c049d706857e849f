// The config.json of a model on Hugging Face.
#pragma once

#include "core/text/document.hpp"
#include "replay/model/formats/megatron.hpp"

namespace plait::replay::model {

/// Throws InputError if it describes no transformer. Keys that do not matter are ignored.
Architecture architecture_of_config(const text::Node& root, Remarks& remarks);

}  // namespace plait::replay::model
