#include "replay/model/cost/stages.hpp"

#include <algorithm>
#include <map>

#include "replay/model/cost/layers.hpp"

namespace plait::replay::model {
namespace {

/// For each weight that a rank updates: the gradient's norm and its clipping, the reads and writes
/// of Adam's four tensors, and the cast back to 16 bits.
constexpr double update_bytes = 4 + 8 + 28 + 6;
/// A master weight and two moments, in and out.
constexpr double swapped_bytes = 2 * 12;

/// All that sets one layer's cost apart from another's.
struct LayerKind {
  bool has_experts = false;
  int window = 0;
  /// If above 0, the layer is in a run of so many that are computed again from the run's input.
  int recomputed_run = 0;
  bool recomputes_feed_forward = false;
  Recomputed parts{};

  auto operator<=>(const LayerKind&) const = default;
};

/// `place` counts the layers before this one that the rules of recomputation count.
LayerKind kind_of(const Training& training, int layer, int place) {
  using enum Recomputation::Method;
  const Recomputation& rules = training.recomputation;
  LayerKind kind{training.architecture.has_experts(layer), training.architecture.window_of(layer)};
  if (rules.method == uniform) {
    kind.recomputed_run = std::min(rules.layers, training.architecture.layers);
  } else if (rules.method == block && place < rules.layers) {
    kind.recomputed_run = 1;
  } else if (rules.method == feed_forward && place < rules.layers) {
    kind.recomputes_feed_forward = true;
  } else {
    if (rules.method == block) place -= rules.layers;
    kind.parts = {.attention = rules.method == selective,
                  .activation = place < rules.activation_layers,
                  .norms = place < rules.norm_layers};
  }
  return kind;
}

Work data_calls(const Training& training, const Weights& weights, Op op, DataType type) {
  const StageGroups groups(training);
  Work work;
  work.add({groups.data, op, weights.dense, type});
  work.add({groups.expert_data, op, weights.expert, type});
  return work;
}

class BlockMaker {
 public:
  BlockMaker(const Training& training, const ComputeModel& device)
      : training_(training), device_(device) {}

  std::shared_ptr<const Block> layer(const LayerKind& kind) {
    std::shared_ptr<const Block>& known = layers_[kind];
    if (known) return known;
    BlockBuilder first(training_, device_, kind.parts);
    BlockBuilder second(training_, device_, kind.parts);
    add_attention(first, kind.window);
    kind.has_experts ? add_experts(second) : add_dense_feed_forward(second);
    Block block = std::move(second).finish();
    if (kind.recomputes_feed_forward) recompute(block, 1);
    block += std::move(first).finish();
    if (kind.recomputed_run > 0) recompute(block, kind.recomputed_run);
    return known = shared(std::move(block));
  }

  /// The embedding or the loss. Unless it `owns` its table, another block of the stage does.
  std::shared_ptr<const Block> vocabulary(void (*add)(BlockBuilder&), bool owns) const {
    BlockBuilder builder(training_, device_);
    add(builder);
    if (!owns) builder.block.weights.dense -= table();
    return shared(std::move(builder).finish());
  }

  /// Multi-token prediction joins each token's state with the next token's embedding.
  std::shared_ptr<const Block> prediction_input() const {
    BlockBuilder builder(training_, device_);
    const double hidden = training_.architecture.hidden;
    builder.norm(builder.own_tokens, 2 * hidden);
    builder.linear({builder.group_tokens, 2 * hidden, hidden / training_.layout.tensor,
                    Linear::Split::columns});
    return shared(std::move(builder).finish());
  }

  double table() const {
    const Architecture& model = training_.architecture;
    return 1.0 * model.vocabulary / training_.layout.tensor * model.hidden;
  }

 private:
  /// The block is one of a run of so many, which keeps only its input.
  void recompute(Block& block, int run) const {
    block.backward += block.forward;
    block.workspace += run * block.saved;
    block.saved =
        boundary_elements(training_) * static_cast<double>(size_of(training_.storage.type)) / run;
  }

  /// Where everything is sharded, each pass fetches the next block's weights while it computes.
  std::shared_ptr<const Block> shared(Block block) const {
    const Storage& storage = training_.storage;
    if (storage.sharding == Sharding::everything) {
      block.backward +=
          data_calls(training_, block.weights, Op::reduce_scatter, storage.gradient_type);
      for (Work* pass : {&block.forward, &block.backward}) {
        *pass += data_calls(training_, block.weights, Op::allgather, storage.type);
        pass->hide(Parallelism::data, device_.stream_overlap * pass->compute);
      }
      const Bytes per_weight = 2 * size_of(storage.type) + size_of(storage.gradient_type);
      block.workspace += block.weights.total() * static_cast<double>(per_weight);
    }
    return std::make_shared<const Block>(std::move(block));
  }

  const Training& training_;
  const ComputeModel& device_;
  std::map<LayerKind, std::shared_ptr<const Block>> layers_;
};

void add_vocabulary(const Training& training, BlockMaker& maker, std::vector<Stage>& stages) {
  const Architecture& model = training.architecture;
  const bool is_pipelined = stages.size() > 1;
  auto& first = stages.front().chunks.front().blocks;
  auto& last = stages.back().chunks.back().blocks;
  first.insert(first.begin(), maker.vocabulary(&add_embedding, true));
  last.push_back(maker.vocabulary(&add_loss, is_pipelined || !model.tied_embeddings));
  for (int depth = 0; depth < model.prediction_layers; ++depth) {
    const bool needs_copy = is_pipelined && !model.tied_embeddings && depth == 0;
    last.push_back(maker.vocabulary(&add_embedding, needs_copy));
    last.push_back(maker.prediction_input());
    last.push_back(maker.layer(kind_of(training, model.layers - 1, most_layers)));
    last.push_back(maker.vocabulary(&add_loss, false));
  }
  if (is_pipelined && (model.tied_embeddings || model.prediction_layers > 0)) {
    stages.front().shared_embedding = stages.back().shared_embedding = maker.table();
  }
}

}  // namespace

std::vector<Stage> stages_of(const Training& training, const ComputeModel& device) {
  BlockMaker maker(training, device);
  std::vector<Stage> stages(training.layout.pipeline);
  const Recomputation& rules = training.recomputation;
  std::vector<int> places(stages.size());
  std::size_t index = 0;
  for (const std::vector<int>& layers : layers_of_chunks(training)) {
    const std::size_t stage = index++ % stages.size();
    if (!rules.counts_by_stage && rules.method != Recomputation::Method::feed_forward) {
      places[stage] = 0;
    }
    Chunk& chunk = stages[stage].chunks.emplace_back();
    for (const int layer : layers) {
      chunk.blocks.push_back(maker.layer(kind_of(training, layer, places[stage]++)));
    }
  }
  if (training.architecture.vocabulary > 0) add_vocabulary(training, maker, stages);
  for (Stage& stage : stages) {
    for (Chunk& chunk : stage.chunks) {
      for (const auto& block : chunk.blocks) chunk.total += *block;
      stage.weights += chunk.total.weights;
    }
  }
  return stages;
}

Work gradient_reduction(const Training& training, const Weights& weights) {
  const Storage& storage = training.storage;
  if (storage.sharding == Sharding::everything) return {};
  const Op op = storage.sharding == Sharding::none ? Op::allreduce : Op::reduce_scatter;
  return data_calls(training, weights, op, storage.gradient_type);
}

Work parameter_gathering(const Training& training, const Weights& weights) {
  if (training.storage.sharding != Sharding::optimizer) return {};
  return data_calls(training, weights, Op::allgather, training.storage.type);
}

Seconds optimizer_time(const Training& training, const ComputeModel& device,
                       const Weights& weights) {
  const Storage& storage = training.storage;
  const double share = weights.share(StageGroups(training));
  const double updated = storage.sharding == Sharding::none ? weights.total() : share;
  const double gradients = storage.sharding == Sharding::everything ? share : weights.total();
  // Clearing a gradient writes it, and scaling reads and writes it.
  const double gradient_bytes = 3 * static_cast<double>(size_of(storage.gradient_type));
  return device.duration(0, 0, gradients * gradient_bytes + updated * update_bytes) +
         (storage.swaps_optimizer ? updated * swapped_bytes / device.swap : 0);
}

double boundary_elements(const Training& training) {
  const Layout& layout = training.layout;
  return 1.0 * training.batch.sequence * training.batch.microbatch * training.architecture.hidden /
         layout.context / (layout.sequence_parallel ? layout.tensor : 1);
}

}  // namespace plait::replay::model
