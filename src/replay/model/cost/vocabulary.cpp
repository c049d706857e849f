#include "replay/model/cost/layers.hpp"

namespace plait::replay::model {
namespace {

constexpr Elementwise lookup{.forward = 3, .backward = 3};
/// Each microbatch's gradient is a whole table, which is cleared, cast and added to the sum.
constexpr Elementwise table_gradient{.backward = 10, .operators = 3};
/// A cast to 32 bits, then the maximum, a subtraction, the exponential, the sum and a division.
constexpr Elementwise cross_entropy{.forward = 19, .backward = 7, .operators = 12, .saved = 2};
/// Of each token's largest logit, that of its label, and the sum of the exponentials.
constexpr int loss_reductions = 3;

double own_vocabulary(const BlockBuilder& builder) {
  return 1.0 * builder.model.vocabulary / builder.groups.tensor.size;
}

}  // namespace

void add_embedding(BlockBuilder& builder) {
  const double table = own_vocabulary(builder) * builder.model.hidden;
  const double elements = builder.group_tokens * builder.model.hidden;
  builder.elementwise(elements, lookup);
  builder.elementwise(table, table_gradient);
  builder.touch(table);
  builder.block.weights.dense += table;
  if (builder.training.layout.sequence_parallel) {
    builder.exchange(builder.call(builder.groups.tensor, Op::reduce_scatter, elements));
  } else {
    builder.block.forward.add(builder.call(builder.groups.tensor, Op::allreduce, elements));
  }
}

void add_loss(BlockBuilder& builder) {
  const double tokens = builder.group_tokens;
  builder.input_norm();
  builder.linear(
      {tokens, 1.0 * builder.model.hidden, own_vocabulary(builder), Linear::Split::columns});
  builder.elementwise(tokens * own_vocabulary(builder), cross_entropy);
  builder.block.forward.add({builder.groups.tensor, Op::allreduce, tokens, DataType::fp32}, 0,
                            loss_reductions);
}

}  // namespace plait::replay::model
