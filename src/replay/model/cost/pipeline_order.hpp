// The order in which a stage runs its passes: one forward, one backward (1F1B), as Megatron has it.
#pragma once

#include "replay/model/training.hpp"

namespace plait::replay::model {

/// One microbatch through one chunk. Each chunk takes its microbatches in order.
struct ChunkPass {
  /// Among those of the stage.
  int chunk = 0;
  bool is_forward = true;
};

class PipelineOrder {
 public:
  PipelineOrder(const Training& training, int stage);

  int passes() const { return 2 * forward_passes_; }
  ChunkPass operator[](int index) const;
  /// How many forward passes have run when the first backward pass begins. From then on, no more
  /// than so many wait for theirs.
  int most_in_flight() const;
  /// How many of those are of this chunk.
  int in_flight(int chunk) const;

 private:
  /// Of the stage's forward passes, counted from 0.
  int chunk_of(int forward_pass) const;

  int stages_;
  int chunks_;
  int microbatches_;
  int forward_passes_;
  /// The forward passes before the two kinds alternate.
  int warm_up_;
};

}  // namespace plait::replay::model
