// The layouts that Megatron accepts for a model on a number of NPUs.
#pragma once

#include <vector>

#include "core/topology/product.hpp"
#include "replay/model/training.hpp"

namespace plait::replay::model {

/// The job with each choice of degrees that uses all the ranks and divides the global batch. Each
/// has the usual options, microbatches of one sequence, and no recomputation.
std::vector<Training> choices_of_degrees(const Training& job, int ranks, const Product& product,
                                         const FixedDegrees& fixed);

/// The job with each useful way to place its layers on its stages: evenly, with fewer beside the
/// loss, and interleaved.
std::vector<Training> choices_of_stages(const Training& job);

}  // namespace plait::replay::model
