// The blocks on each stage of a pipeline, and what a stage does once in a step.
#pragma once

#include <memory>
#include <vector>

#include "core/topology/product.hpp"
#include "replay/model/cost/work.hpp"

namespace plait::replay::model {

struct Chunk {
  /// In the order of the forward pass. Equal layers are one object.
  std::vector<std::shared_ptr<const Block>> blocks{};
  Block total{};
};

struct Stage {
  std::vector<Chunk> chunks{};
  Weights weights{};
  /// How many of the dense weights are an embedding that another stage holds too.
  double shared_embedding = 0;
};

std::vector<Stage> stages_of(const Training& training, const ComputeModel& device);

/// The collectives that sum these weights' gradients over their copies, and that hand the updated
/// weights round. There are none where everything is sharded: each pass then makes its own.
Work gradient_reduction(const Training& training, const Weights& weights);
Work parameter_gathering(const Training& training, const Weights& weights);

/// The time to clear, scale and clip the gradients, and for Adam's update.
Seconds optimizer_time(const Training& training, const ComputeModel& device,
                       const Weights& weights);

/// What one rank sends to the next stage for a microbatch.
double boundary_elements(const Training& training);

}  // namespace plait::replay::model
