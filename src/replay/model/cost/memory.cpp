#include "replay/model/cost/memory.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "replay/model/cost/pipeline_order.hpp"

namespace plait::replay::model {
namespace {

/// In bytes.
struct StageMemory {
  double weights = 0;
  double gradients = 0;
  double optimizer = 0;
  double activations = 0;

  double total() const { return weights + gradients + optimizer + activations; }
};

/// Adam has two moments of 32 bits. It works on 32-bit copies of narrower weights and gradients.
double optimizer_bytes(const Storage& storage) {
  if (storage.swaps_optimizer) return 0;
  const double master_weight = storage.reuses_weights ? 2 : 4;
  return 8 + (size_of(storage.type) < 4 ? master_weight : 0) +
         (size_of(storage.gradient_type) < 4 ? 4 : 0);
}

StageMemory memory_of_stage(const Training& training, const Stage& stage, int index) {
  const Storage& storage = training.storage;
  const double all = stage.weights.total();
  const double share = stage.weights.share(StageGroups(training));
  const double held = storage.sharding == Sharding::everything ? share : all;
  const PipelineOrder order(training, index);
  double saved = 0;
  double workspace = 0;
  for (int chunk = 0; chunk < std::ssize(stage.chunks); ++chunk) {
    saved += order.in_flight(chunk) * stage.chunks[chunk].total.saved;
    workspace = std::max(workspace, stage.chunks[chunk].total.workspace);
  }
  return {
      .weights = held * static_cast<double>(size_of(storage.type)),
      .gradients = held * static_cast<double>(size_of(storage.gradient_type)),
      .optimizer = (storage.sharding == Sharding::none ? all : share) * optimizer_bytes(storage),
      .activations = saved + workspace};
}

/// Each communicator has a buffer for input and one for output.
double hccl_bytes(const Training& training, const Product& product) {
  const Layout& layout = training.layout;
  if (layout.ranks() == 1) return 0;
  const StageGroups groups(training);
  std::set<GroupShape> used{groups.tensor, groups.ulysses, groups.ring, groups.data};
  if (training.architecture.experts.count > 0) {
    used.insert({groups.expert_tensor, groups.expert, groups.expert_data});
  }
  const auto communicators =
      1 + (layout.pipeline > 1 ? 1 : 0) +
      std::ranges::count_if(used, [](const GroupShape& group) { return group.size > 1; });
  const Bytes usual = product.limits.scratch == unlimited_scratch ? 0 : product.limits.scratch;
  const Bytes given = 2 * training.storage.hccl_buffer;
  return static_cast<double>(communicators) * static_cast<double>(given > 0 ? given : usual);
}

}  // namespace

MemoryUse memory_of(const Training& training, std::span<const Stage> stages,
                    const Product& product) {
  StageMemory fullest;
  for (int index = 0; index < std::ssize(stages); ++index) {
    const StageMemory memory = memory_of_stage(training, stages[index], index);
    if (memory.total() > fullest.total()) fullest = memory;
  }
  return {.parts = {{"weights", fullest.weights},
                    {"gradients", fullest.gradients},
                    {"optimizer", fullest.optimizer},
                    {"activations", fullest.activations},
                    {"hccl", hccl_bytes(training, product)},
                    {"runtime", static_cast<double>(product.compute.reserved)}},
          .capacity = static_cast<double>(product.device.memory)};
}

ModelFigures figures_of(const Training& training, const Product& product) {
  const Batch& batch = training.batch;
  const double tokens = 1.0 * batch.global * batch.sequence;
  const ComputeModel& device = product.compute;
  const double peak = std::isfinite(device.peak_16) ? device.peak_16 : device.matmul_16;
  return {.parameters = count_parameters(training.architecture),
          .tokens = tokens,
          .flops = tokens * flops_per_token(training.architecture, batch.sequence),
          .peak_flops = std::isfinite(peak) ? peak : 0,
          .memory = memory_of(training, stages_of(training, device), product)};
}

}  // namespace plait::replay::model
