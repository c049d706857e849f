#include <algorithm>

#include "replay/model/cost/layers.hpp"

namespace plait::replay::model {
namespace {

constexpr Elementwise rearrangement{.forward = 2, .backward = 2};
constexpr Elementwise fused_rotary{.forward = 3, .backward = 4};
constexpr Elementwise plain_rotary{.forward = 15, .backward = 17, .operators = 7};
/// Merges the result of one step of a ring with those before it, in 32 bits.
constexpr Elementwise fused_ring_update{.forward = 3, .backward = 3};
constexpr Elementwise plain_ring_update{.forward = 16, .backward = 3, .operators = 8};
/// The mask, the casts and the softmax of scores that lie in memory.
constexpr Elementwise plain_softmax{.forward = 8, .backward = 10, .operators = 4, .saved = 2};

/// Fused attention computes whole tiles of scores, also where the mask cuts through them.
constexpr double tile = 256;
/// Its backward pass computes the scores again, so it has five products for the forward pass's two.
constexpr double fused_backward = 2.5;

/// Widths on one rank of the tensor group, over all its heads.
struct HeadWidths {
  double queries = 0;
  double keys = 0;
  double values = 0;
  double output = 0;
};

void add_rotary(BlockBuilder& builder, double width) {
  if (!builder.model.rotary) return;
  builder.elementwise(builder.group_tokens * width,
                      builder.training.fusions.rotary ? fused_rotary : plain_rotary);
}

HeadWidths add_grouped_projections(BlockBuilder& builder) {
  const Architecture& model = builder.model;
  const Layout& layout = builder.training.layout;
  const double tokens = builder.group_tokens;
  const double queries = 1.0 * model.heads / layout.tensor * model.head_size;
  const double keys = std::max(1.0, 1.0 * model.kv_heads / layout.tensor) * model.head_size;
  builder.linear({tokens, 1.0 * model.hidden, queries + 2 * keys, Linear::Split::columns});
  builder.elementwise(tokens * (queries + 2 * keys), rearrangement);
  for (const double width : {queries, keys}) {
    if (model.qk_norm) builder.norm(tokens * width / model.head_size, model.head_size);
    add_rotary(builder, width);
  }
  // Ulysses gives each rank whole heads, so it repeats those of the keys if there are too few.
  const double repeated = std::max(keys, 1.0 * layout.ulysses * model.head_size);
  return {queries, repeated, repeated, queries};
}

HeadWidths add_latent_projections(BlockBuilder& builder) {
  const Architecture& model = builder.model;
  const LatentAttention& latent = model.latent;
  const double tokens = builder.group_tokens;
  const double hidden = model.hidden;
  const double heads = 1.0 * model.heads / builder.training.layout.tensor;
  const double queries = heads * model.query_size();
  const auto expand = [&](double rank, double width) {
    builder.norm(builder.own_tokens, rank);
    builder.linear({tokens, rank, width, Linear::Split::columns});
  };
  builder.linear(
      {builder.own_tokens, hidden, 1.0 * latent.query_rank + latent.kv_rank + latent.rotary_size});
  if (latent.query_rank > 0) {
    expand(latent.query_rank, queries);
  } else {
    builder.linear({tokens, hidden, queries, Linear::Split::columns});
  }
  expand(latent.kv_rank, heads * (latent.plain_size + latent.value_size));
  add_rotary(builder, (heads + 1) * latent.rotary_size);

  const double output = heads * latent.value_size;
  const double values = builder.training.fusions.unpadded_values ? output : queries;
  // Queries and keys are split into their two parts, and joined again.
  builder.elementwise(tokens * (4 * queries + values), rearrangement);
  return {queries, queries, values, output};
}

/// Each rank of a ring attends to one share of the keys at a time, while it passes that share on.
/// The backward pass also sends the share's gradients, which go all the way round.
void add_ring_steps(BlockBuilder& builder, const HeadWidths& widths, Seconds forward,
                    Seconds backward) {
  Block& block = builder.block;
  const int steps = builder.groups.ring.size;
  const double share = builder.device.stream_overlap;
  const GroupCall pass_on = builder.call(builder.groups.ring, Op::batch_sendrecv,
                                         builder.group_tokens * (widths.keys + widths.values));
  overlap(block.forward, pass_on, forward / steps, share, steps - 1);
  block.forward.compute += forward / steps;
  overlap(block.backward, pass_on, backward / (2 * steps - 1), share, 2 * steps - 1);
  if (steps == 1) return;
  const Elementwise& update =
      builder.training.fusions.ring_update ? fused_ring_update : plain_ring_update;
  builder.elementwise((steps - 1) * builder.group_tokens * widths.output, update);
}

void add_core(BlockBuilder& builder, const HeadWidths& widths, int window) {
  const Training& training = builder.training;
  const bool is_fused = training.fusions.attention;
  const double sequence = training.batch.sequence;
  const double attended =
      is_fused ? std::min(sequence, attended_tokens(training.batch.sequence, window) + tile / 2)
               : sequence;
  const double tokens = builder.group_tokens;
  const double scores = tokens * attended * builder.model.heads / training.layout.tensor;
  const double operands = tokens * (widths.queries + widths.keys + widths.values);
  // Each head of the queries has a result, also where several share their values.
  const double results = builder.model.latent.is_used ? widths.values : widths.output;
  const Seconds products = builder.time_of(2 * tokens * attended * (widths.queries + results),
                                           operands * builder.element_size);
  const Seconds forward = products + (is_fused ? scores / builder.device.softmax : 0);
  const Seconds backward = (is_fused ? fused_backward : 2) * forward;

  Block& block = builder.block;
  const Seconds before = block.forward.all_compute();
  const double saved_before = block.saved;
  if (!is_fused) {
    builder.elementwise(scores, plain_softmax);
    builder.touch(2 * scores);
  }
  add_ring_steps(builder, widths, forward, backward);
  if (builder.recomputed.attention) {
    block.backward.compute += block.forward.all_compute() - before;
    block.saved = saved_before;
  }
  builder.keep(operands);
}

}  // namespace

void add_attention(BlockBuilder& builder, int window) {
  const double saved_before = builder.block.saved;
  builder.input_norm();
  const HeadWidths widths = builder.model.latent.is_used ? add_latent_projections(builder)
                                                         : add_grouped_projections(builder);
  if (builder.groups.ulysses.size > 1) {
    for (const double width : {widths.queries, widths.keys, widths.values, widths.output}) {
      builder.exchange(
          builder.call(builder.groups.ulysses, Op::alltoall, builder.group_tokens * width));
      builder.elementwise(builder.group_tokens * width, rearrangement);
    }
  }
  add_core(builder, widths, window);
  builder.linear(
      {builder.group_tokens, widths.output, 1.0 * builder.model.hidden, Linear::Split::rows});
  builder.residual();
  if (builder.training.storage.swaps_attention) {
    builder.touch((builder.block.saved - saved_before) / builder.element_size);
    builder.block.saved = saved_before;
  }
}

}  // namespace plait::replay::model
