#include <algorithm>

#include "replay/model/cost/layers.hpp"

namespace plait::replay::model {
namespace {

/// The softmax, the choice of the best experts, the sort and the counts, mostly in 32 bits.
constexpr Elementwise routing{.forward = 24, .backward = 16, .operators = 20, .saved = 4};
/// Sorts the tokens by expert, and later puts them back and weights them.
constexpr Elementwise fused_permutation{.forward = 4, .backward = 6, .operators = 2, .saved = 1};
constexpr Elementwise plain_permutation{.forward = 14, .backward = 18, .operators = 8, .saved = 1};

/// Over the mean of a rank's tokens: what each rank sends, and what the busiest receives.
struct Load {
  double sent = 1;
  double busiest = 1;
};

Load load_of(const Training& training) {
  const Routing& rules = training.routing;
  if (rules.capacity > 0 && rules.pads_to_capacity) return {rules.capacity, rules.capacity};
  const Experts& experts = training.architecture.experts;
  // At most, every token visits as many of one rank's experts as it can.
  const double most = std::min(1.0 * training.layout.expert, 1.0 * experts.count / experts.active);
  const double busiest = std::min({rules.skew, most, rules.capacity > 0 ? rules.capacity : most});
  return {std::min(1.0, busiest), busiest};
}

/// The collectives before and after the experts, for so many tokens on each rank.
void add_dispatch(BlockBuilder& builder, double tokens, const Load& load) {
  const StageGroups& groups = builder.groups;
  const double elements = tokens * builder.model.hidden;
  const auto gather_and_scatter = [&](const GroupShape& group, double share) {
    builder.exchange(builder.call(group, Op::allgather, share * group.size));
    builder.exchange(builder.call(group, Op::reduce_scatter, share * group.size));
  };
  const Dispatcher dispatcher = builder.training.routing.dispatcher;
  if (dispatcher == Dispatcher::allgather) {
    const bool crosses_experts = builder.training.layout.expert > 1;
    return gather_and_scatter(crosses_experts ? groups.expert : groups.expert_tensor, elements);
  }
  const double routed = elements * builder.model.experts.active;
  for (const bool returns : {false, true}) {
    GroupCall call = builder.call(groups.expert, Op::alltoall, routed * load.sent);
    if (load.busiest > load.sent) {
      call = {call.group, Op::alltoallv, call.elements, call.type, load.busiest, returns};
    }
    builder.exchange(call);
    if (dispatcher == Dispatcher::alltoall_seq) {
      builder.exchange(builder.call(groups.expert_tensor, Op::alltoall, elements));
    }
  }
  gather_and_scatter(groups.expert_tensor, routed * load.busiest);
}

}  // namespace

void add_dense_feed_forward(BlockBuilder& builder) {
  builder.input_norm();
  builder.feed_forward(builder.group_tokens, 1.0 * builder.model.ffn / builder.groups.tensor.size);
  builder.residual();
}

void add_experts(BlockBuilder& builder) {
  const Training& training = builder.training;
  const Layout& layout = training.layout;
  const Experts& experts = builder.model.experts;
  const double hidden = builder.model.hidden;
  const double tokens = builder.group_tokens / layout.tensor;
  const Load load = load_of(training);
  // The busiest rank sets the pace of its group, and needs the most memory.
  const double received = tokens * experts.active * layout.expert_tensor * load.busiest;
  const int own_experts = experts.count / layout.expert;

  builder.input_norm();
  builder.linear({tokens, hidden, 1.0 * experts.count});
  builder.elementwise(tokens * experts.count, routing);
  add_dispatch(builder, tokens, load);
  const Elementwise& permutation =
      training.fusions.permutation ? fused_permutation : plain_permutation;
  if (training.routing.dispatcher == Dispatcher::allgather) {
    builder.elementwise(received * hidden, permutation);
  } else {
    builder.elementwise(tokens * experts.active * load.sent * hidden, permutation);
    // Tokens arrive in the order of their senders, and are sorted again by expert.
    if (own_experts > 1) builder.elementwise(received * hidden, {.forward = 4, .backward = 4});
  }
  const Seconds weight_gradients =
      builder.feed_forward(received, 1.0 * experts.ffn / layout.expert_tensor, own_experts);

  Block& block = builder.block;
  const Seconds before = block.forward.compute;
  if (experts.shared_ffn > 0) {
    builder.feed_forward(builder.group_tokens, 1.0 * experts.shared_ffn / layout.tensor);
  }
  const Seconds shared = block.forward.compute - before;
  builder.residual();

  const Overlaps& overlaps = training.overlaps;
  const double share = builder.device.stream_overlap;
  if (overlaps.other_microbatch) {
    for (Work* pass : {&block.forward, &block.backward}) {
      pass->hide(Parallelism::expert, share * pass->compute);
    }
  } else if (overlaps.shared_experts || overlaps.expert_gradients) {
    block.forward.hide(Parallelism::expert, share * shared);
    block.backward.hide(Parallelism::expert,
                        share * (2 * shared + (overlaps.expert_gradients ? weight_gradients : 0)));
  }
}

}  // namespace plait::replay::model
