// The operators of each part of a transformer, as Megatron runs them.
#pragma once

#include "replay/model/cost/block_builder.hpp"

namespace plait::replay::model {

/// The first half of a layer. `window` is as in Architecture.
void add_attention(BlockBuilder& builder, int window);
/// The second half, with one feed-forward block or with experts.
void add_dense_feed_forward(BlockBuilder& builder);
void add_experts(BlockBuilder& builder);

void add_embedding(BlockBuilder& builder);
/// The last norm, the product with the vocabulary and the cross-entropy.
void add_loss(BlockBuilder& builder);

}  // namespace plait::replay::model
