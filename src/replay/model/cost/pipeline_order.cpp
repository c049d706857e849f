#include "replay/model/cost/pipeline_order.hpp"

#include <algorithm>

namespace plait::replay::model {

PipelineOrder::PipelineOrder(const Training& training, int stage)
    : stages_(training.layout.pipeline),
      chunks_(training.layout.chunks_per_stage),
      microbatches_(training.microbatches()),
      forward_passes_(microbatches_ * chunks_) {
  const int later = stages_ - 1 - stage;
  warm_up_ = std::min(forward_passes_, chunks_ == 1 ? later : 2 * later + (chunks_ - 1) * stages_);
}

/// Microbatches go in rounds of as many as there are stages. A round passes through one chunk after
/// the other, and the last round may be smaller.
int PipelineOrder::chunk_of(int forward_pass) const {
  const int round = forward_pass / (stages_ * chunks_);
  const int size = std::min(stages_, microbatches_ - round * stages_);
  return forward_pass % (stages_ * chunks_) / size;
}

ChunkPass PipelineOrder::operator[](int index) const {
  const auto backward = [&](int pass) { return ChunkPass{chunks_ - 1 - chunk_of(pass), false}; };
  if (index < warm_up_) return {chunk_of(index), true};
  if (index >= passes() - warm_up_) return backward(index - forward_passes_);
  const int pair = (index - warm_up_) / 2;
  return (index - warm_up_) % 2 == 0 ? ChunkPass{chunk_of(warm_up_ + pair), true} : backward(pair);
}

int PipelineOrder::most_in_flight() const { return std::min(warm_up_ + 1, forward_passes_); }

int PipelineOrder::in_flight(int chunk) const {
  const int full_rounds = most_in_flight() / (stages_ * chunks_);
  const int rest = most_in_flight() % (stages_ * chunks_);
  const int size = std::min(stages_, microbatches_ - full_rounds * stages_);
  return full_rounds * stages_ + std::clamp(rest - chunk * size, 0, size);
}

}  // namespace plait::replay::model
