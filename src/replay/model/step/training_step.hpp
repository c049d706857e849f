// The step of a training job: every pass of every microbatch, then the gradients and the optimiser.
#pragma once

#include "core/topology/product.hpp"
#include "replay/model/training.hpp"
#include "replay/step.hpp"

namespace plait::replay::model {

/// The training must be valid. Throws InputError if its step would be too long to hold.
Step step_of(const Training& training, const ComputeModel& device);

}  // namespace plait::replay::model
