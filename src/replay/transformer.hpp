// The training step of a transformer, from its shape and its degrees of parallelism.
#pragma once

#include <cstdint>
#include <string>

#include "plait/types.hpp"

namespace plait::replay {

struct Transformer {
  std::int64_t layers = 0;
  std::int64_t hidden = 0;
  /// The width of the keys, which grouped-query attention makes less than `hidden`.
  std::int64_t kv_hidden = 0;
  /// The inner width of the gated feed-forward block, or of one expert.
  std::int64_t ffn = 0;
  std::int64_t experts = 1;
  std::int64_t active_experts = 1;
  DataType type = DataType::bf16;

  std::int64_t sequence = 0;
  /// Sequences in a microbatch.
  std::int64_t microbatch = 1;
  std::int64_t microbatches = 1;

  std::int64_t tensor = 1;
  std::int64_t pipeline = 1;
  std::int64_t data = 1;
  /// It divides `data`.
  std::int64_t expert = 1;

  /// What one NPU achieves, in operations a second.
  double flops = 0;
};

/// The text of a step file. Throws InputError if the degrees do not fit the shape.
std::string step_of(const Transformer& model);

}  // namespace plait::replay
