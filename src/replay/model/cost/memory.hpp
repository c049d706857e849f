// How much of an NPU's memory a training job needs.
#pragma once

#include <span>

#include "replay/model/cost/stages.hpp"
#include "replay/source.hpp"

namespace plait::replay::model {

/// At the peak of the fullest stage.
MemoryUse memory_of(const Training& training, std::span<const Stage> stages,
                    const Product& product);

/// The parameters, tokens, operations and memory of a step.
ModelFigures figures_of(const Training& training, const Product& product);

}  // namespace plait::replay::model
