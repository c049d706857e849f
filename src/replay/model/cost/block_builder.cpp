#include "replay/model/cost/block_builder.hpp"

#include <algorithm>

namespace plait::replay::model {
namespace {

// The fused operators' figures are their times in a published A2 profile, over the time to move
// their tensor once. The others count the reads and writes of the same formula in plain PyTorch.
constexpr Elementwise fused_norm{.forward = 2.5, .backward = 9, .saved = 1};
constexpr Elementwise plain_rms_norm{.forward = 18, .backward = 36, .operators = 8, .saved = 3};
constexpr Elementwise addition{.forward = 3, .backward = 3};
constexpr Elementwise dropout{.forward = 2.5, .backward = 2.5, .saved = 0.125};
// Activation functions go by the size of their result.
constexpr Elementwise fused_gate{.forward = 3, .backward = 6, .saved = 2};
constexpr Elementwise plain_gate{.forward = 9, .backward = 17, .operators = 4, .saved = 3};
constexpr Elementwise ungated{.forward = 2, .backward = 3, .saved = 1};

const Elementwise& norm_of(const Training& training) {
  return training.architecture.rms_norm && !training.fusions.norm ? plain_rms_norm : fused_norm;
}

const Elementwise& activation_of(const Training& training) {
  if (!training.architecture.gated) return ungated;
  return training.fusions.activation ? fused_gate : plain_gate;
}

Op adjoint(Op op) {
  if (op == Op::allgather) return Op::reduce_scatter;
  return op == Op::reduce_scatter ? Op::allgather : op;
}

}  // namespace

void overlap(Work& work, const GroupCall& call, Seconds time, double share, int count) {
  work.add(call, share * time, count);
  work.compute += (1 - share) * time * count;
}

BlockBuilder::BlockBuilder(const Training& job, const ComputeModel& compute, Recomputed again)
    : training(job),
      model(job.architecture),
      device(compute),
      recomputed(again),
      groups(job),
      element_size(static_cast<double>(size_of(job.storage.type))),
      group_tokens(1.0 * job.batch.sequence * job.batch.microbatch / job.layout.context),
      own_tokens(group_tokens / (job.layout.sequence_parallel ? job.layout.tensor : 1)) {}

Seconds BlockBuilder::time_of(double flops, double bytes) const {
  return element_size > 2 ? device.duration(0, flops, bytes) : device.duration(flops, 0, bytes);
}

GroupCall BlockBuilder::call(const GroupShape& group, Op op, double elements) const {
  return {group, op, elements, training.storage.type};
}

void BlockBuilder::touch(double elements) {
  block.workspace = std::max(block.workspace, 2 * elements * element_size);
}

void BlockBuilder::elementwise(double elements, const Elementwise& cost) {
  const auto add = [&](Work& pass, double tensors) {
    pass.compute += cost.operators * time_of(0, tensors * elements * element_size / cost.operators);
    pass.operators += cost.operators;
  };
  add(block.forward, cost.forward);
  add(block.backward, cost.backward);
  keep(cost.saved * elements);
}

void BlockBuilder::recompute(double elements, const Elementwise& cost) {
  block.backward.compute += time_of(0, cost.forward * elements * element_size);
  block.backward.operators += cost.operators;
  keep(-elements);
}

void BlockBuilder::norm(double tokens, double width) {
  elementwise(tokens * width, norm_of(training));
  block.weights.dense += width;
}

void BlockBuilder::input_norm() {
  norm(own_tokens, model.hidden);
  if (recomputed.norms) recompute(own_tokens * model.hidden, norm_of(training));
}

void BlockBuilder::residual() {
  if (model.post_norm) norm(own_tokens, model.hidden);
  if (training.dropout) elementwise(own_tokens * model.hidden, dropout);
  elementwise(own_tokens * model.hidden, addition);
}

void BlockBuilder::exchange(const GroupCall& forward) {
  if (forward.group.size == 1) return;
  GroupCall backward = forward;
  backward.op = adjoint(forward.op);
  backward.returns = forward.op == Op::alltoallv && !forward.returns;
  block.forward.add(forward);
  block.backward.add(backward);
  touch(forward.elements);
}

Seconds BlockBuilder::linear(const Linear& matrix) {
  const int matrices = std::max(1, matrix.experts);
  const int operators = training.fusions.experts ? 1 : matrices;
  const double weights = matrices * matrix.inputs * matrix.outputs;
  const double flops = 2 * matrix.tokens * matrix.inputs * matrix.outputs;
  const double activations = matrix.tokens * (matrix.inputs + matrix.outputs) * element_size;
  const auto product_with = [&](double bytes_per_weight) {
    const double bytes = activations + weights * bytes_per_weight;
    return operators * time_of(flops / operators, bytes / operators);
  };
  const Seconds product = product_with(element_size);
  // Each microbatch reads and writes the sum of the gradients so far.
  const double sums = 2.0 * static_cast<double>(size_of(training.storage.gradient_type));
  const bool is_fused = training.fusions.gradient_accumulation;
  const Seconds weight_gradient = is_fused ? product_with(sums) : product;
  if (!is_fused) block.backward.compute += time_of(0, weights * (sums + element_size));
  block.forward.operators += operators;
  block.backward.operators += (is_fused ? 2.0 : 3.0) * operators;
  add_split_products(matrix, product, weight_gradient);

  (matrix.experts > 0 ? block.weights.expert : block.weights.dense) += weights;
  keep((matrix.split == Linear::Split::columns ? own_tokens : matrix.tokens) * matrix.inputs);
  touch(matrix.tokens * std::max(matrix.inputs, matrix.outputs));
  return weight_gradient;
}

/// The input's gradient takes as long as the product. Megatron hides the collectives of a matrix
/// that is split by columns behind its two gradients, and MC2 fuses the others with their products.
void BlockBuilder::add_split_products(const Linear& matrix, Seconds product,
                                      Seconds weight_gradient) {
  const bool by_columns = matrix.split == Linear::Split::columns;
  const double elements = matrix.split == Linear::Split::none
                              ? 0
                              : matrix.tokens * (by_columns ? matrix.inputs : matrix.outputs);
  const bool splits_tokens = training.layout.sequence_parallel;
  const GroupCall gather = call(groups.tensor, Op::allgather, splits_tokens ? elements : 0);
  const GroupCall reduce =
      call(groups.tensor, splits_tokens ? Op::reduce_scatter : Op::allreduce, elements);
  const double fused = training.overlaps.tensor ? device.fused_overlap : 0;
  if (by_columns) {
    overlap(block.forward, gather, product, fused);
    overlap(block.backward, gather, product, device.stream_overlap);
    overlap(block.backward, reduce, weight_gradient, device.stream_overlap);
  } else {
    overlap(block.forward, reduce, product, fused);
    overlap(block.backward, gather, product, fused);
    block.backward.compute += weight_gradient;
  }
}

Seconds BlockBuilder::feed_forward(double tokens, double width, int experts) {
  // The dispatcher makes the collectives of routed experts.
  const auto split = [&](Linear::Split way) { return experts > 0 ? Linear::Split::none : way; };
  const double hidden = model.hidden;
  const Seconds first = linear(
      {tokens, hidden, (model.gated ? 2 : 1) * width, split(Linear::Split::columns), experts});
  elementwise(tokens * width, activation_of(training));
  if (recomputed.activation) recompute(tokens * width, activation_of(training));
  return first + linear({tokens, width, hidden, split(Linear::Split::rows), experts});
}

Block BlockBuilder::finish() && {
  for (Work* pass : {&block.forward, &block.backward}) {
    for (const RepeatedCall& repeated : pass->calls) pass->operators += repeated.count;
    pass->compute += std::max(0.0, pass->operators * device.issue - pass->all_compute());
  }
  return std::move(block);
}

}  // namespace plait::replay::model
