// Adds up a block from its operators. Each call adds an operator to the forward pass, and its
// gradient to the backward pass.
#pragma once

#include "core/topology/product.hpp"
#include "replay/model/cost/work.hpp"

namespace plait::replay::model {

/// An operator that memory bounds. Its cost is how often a tensor of its size is read or written.
struct Elementwise {
  double forward = 0;
  double backward = 0;
  /// In each pass.
  int operators = 1;
  /// How many such tensors it keeps for the backward pass.
  double saved = 0;
};

/// A product with a matrix of weights. The sizes are those on one NPU.
struct Linear {
  /// How the tensor group divides the matrix.
  enum class Split : std::uint8_t { none, columns, rows };

  double tokens = 0;
  double inputs = 0;
  double outputs = 0;
  Split split = Split::none;
  /// If above 0, so many experts each have a matrix, and share the tokens equally.
  int experts = 0;
};

/// Which of a layer's results are dropped after the forward pass, and computed again.
struct Recomputed {
  bool attention = false;
  bool activation = false;
  bool norms = false;

  auto operator<=>(const Recomputed&) const = default;
};

class BlockBuilder {
 public:
  BlockBuilder(const Training& job, const ComputeModel& compute, Recomputed again = {});

  void elementwise(double elements, const Elementwise& cost);
  void norm(double tokens, double width);
  /// A norm whose result is the input of the next `linear`, which may then be recomputed.
  void input_norm();
  void residual();
  /// Returns the time that the gradient of its weights takes.
  Seconds linear(const Linear& matrix);
  /// Two products with the activation function between them, for a block of this inner width on one
  /// NPU. Returns the time that the gradients of their weights take.
  Seconds feed_forward(double tokens, double width, int experts = 0);
  /// A collective in the forward pass, and its adjoint in the backward pass.
  void exchange(const GroupCall& forward);
  GroupCall call(const GroupShape& group, Op op, double elements) const;

  /// Of one operator that does so many operations, and moves so many bytes.
  Seconds time_of(double flops, double bytes) const;
  void keep(double elements) { block.saved += elements * element_size; }
  /// Notes a tensor that exists only during a pass, beside its gradient.
  void touch(double elements);

  /// The block, with no pass shorter than the host needs to issue it.
  Block finish() &&;

  const Training& training;
  const Architecture& model;
  const ComputeModel& device;
  const Recomputed recomputed;
  const StageGroups groups;
  /// In bytes.
  const double element_size;
  /// A microbatch's tokens on a tensor group, and on one of its ranks outside the split products.
  const double group_tokens;
  const double own_tokens;
  Block block;

 private:
  void add_split_products(const Linear& matrix, Seconds product, Seconds weight_gradient);
  /// Runs the result's operator again in the backward pass, in place of keeping the result.
  void recompute(double elements, const Elementwise& cost);
};

/// Adds `time` of compute, of which the part `share` runs beside the call.
void overlap(Work& work, const GroupCall& call, Seconds time, double share, int count = 1);

}  // namespace plait::replay::model
