// What a part of a model costs one NPU: compute, collectives and memory.
#pragma once

#include <string_view>
#include <vector>

#include "replay/model/training.hpp"
#include "replay/step.hpp"

namespace plait::replay::model {

/// Divides a stage's ranks into groups of `size`, whose members lie `stride` apart.
struct GroupShape {
  std::string_view name;
  Parallelism kind = Parallelism::other;
  int stride = 1;
  int size = 1;

  auto operator<=>(const GroupShape&) const = default;
};

/// The communicators within a stage.
struct StageGroups {
  explicit StageGroups(const Training& training);

  GroupShape tensor;
  GroupShape ulysses;
  GroupShape ring;
  /// The ranks that hold the same weights outside the experts. They include the context group.
  GroupShape data;
  GroupShape expert_tensor;
  /// The ranks among which tokens are dispatched.
  GroupShape expert;
  GroupShape expert_data;
};

/// One collective on each of a stage's groups.
struct GroupCall {
  GroupShape group;
  /// A batch_sendrecv passes a buffer to the next member, round the group.
  Op op = Op::allreduce;
  /// Of the whole buffer.
  double elements = 0;
  DataType type = DataType::bf16;
  /// Of an alltoallv: what one member receives, over the mean. The others share the rest equally.
  double skew = 1;
  /// That member is the one that sends so much.
  bool returns = false;

  double bytes() const { return elements * static_cast<double>(size_of(type)); }
  bool operator==(const GroupCall&) const = default;
};

struct RepeatedCall {
  GroupCall call;
  /// The compute that runs beside each call. The next begins when both have ended.
  Seconds beside = 0;
  int count = 1;
};

/// Compute and collectives that follow each other. Their order does not change their time, so only
/// the sums are kept.
struct Work {
  /// With no collective beside it.
  Seconds compute = 0;
  std::vector<RepeatedCall> calls{};
  /// How many operators the host issues.
  double operators = 0;

  /// A group of one rank makes no call, so only `beside` then counts.
  void add(const GroupCall& call, Seconds beside = 0, int count = 1);
  /// Lets up to so much of `compute` run beside the calls of that kind, in equal parts.
  void hide(Parallelism kind, Seconds time);
  Seconds all_compute() const;
  Work& operator+=(const Work& other);
};

/// The weights on one NPU, before its data group shards them.
struct Weights {
  double dense = 0;
  double expert = 0;

  double total() const { return dense + expert; }
  /// The part that one rank of each data group holds.
  double share(const StageGroups& groups) const {
    return dense / groups.data.size + expert / groups.expert_data.size;
  }
  Weights& operator+=(const Weights& other);
};

/// A layer, the embedding or the loss, or several of them, for one microbatch.
struct Block {
  Work forward{};
  Work backward{};
  Weights weights{};
  /// The bytes that the forward pass keeps for the backward pass.
  double saved = 0;
  /// The bytes that a pass needs only while it runs.
  double workspace = 0;

  Block& operator+=(const Block& other);
};

}  // namespace plait::replay::model
