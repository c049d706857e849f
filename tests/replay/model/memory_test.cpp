#include "replay/model/models.hpp"

namespace plait::replay::model {
namespace {

MemoryUse memory_use(int ranks, const std::string& flags) {
  return small_source(ranks, flags).figures.model.value_or(ModelFigures{}).memory;
}

double part_of(const MemoryUse& memory, const std::string& name) {
  return std::map(memory.parts.begin(), memory.parts.end()).at(name);
}

double bytes_per_weight(const std::string& flags) {
  const MemoryUse memory = memory_use(4, flags);
  return (part_of(memory, "weights") + part_of(memory, "gradients") +
          part_of(memory, "optimizer")) /
         (4 * layer_weights);
}

// The first six are the table in Megatron's guide to its distributed optimiser.
TEST(Memory, EachWeightTakesWhatMegatronStates) {
  EXPECT_EQ(bytes_per_weight("--no-bf16 --fp16"), 20);
  EXPECT_EQ(bytes_per_weight(""), 18);
  EXPECT_EQ(bytes_per_weight("--no-bf16"), 16);
  EXPECT_EQ(bytes_per_weight("--use-distributed-optimizer --no-bf16 --fp16"), 4 + 16 / 4);
  EXPECT_EQ(bytes_per_weight("--use-distributed-optimizer"), 6 + 12 / 4);
  EXPECT_EQ(bytes_per_weight("--use-distributed-optimizer --no-bf16"), 8 + 8 / 4);
  EXPECT_EQ(bytes_per_weight("--use-torch-fsdp2"), 18.0 / 4);
  EXPECT_EQ(bytes_per_weight("--reuse-fp32-param"), 16);
  EXPECT_EQ(bytes_per_weight("--swap-optimizer"), 6);
}

/// What one more layer adds to the activations of each stage, in bytes for each element of a
/// microbatch.
double kept_by_a_layer(int ranks, int stages, const std::string& flags) {
  const auto with = [&](int layers) {
    return part_of(memory_use(ranks, flags + " --num-layers " + std::to_string(layers * stages)),
                   "activations");
  };
  return (with(3) - with(2)) / activations;
}

const std::string gpt = "--no-swiglu --num-query-groups 16 ";

// Korthikanti et al., "Reducing activation recomputation in large transformer models", table 2,
// less the 2 bytes of their masks for dropout.
TEST(Memory, ALayerKeepsWhatThePaperCounts) {
  const std::string split = gpt + "--tensor-model-parallel-size 4 ";
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt), 32);
  EXPECT_EQ(kept_by_a_layer(4, 1, split), 8 + 24 / 4);
  EXPECT_EQ(kept_by_a_layer(4, 1, split + "--sequence-parallel"), 32 / 4);
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt + "--recompute-granularity full"), 2);
}

TEST(Memory, EachWayToSaveDropsItsTensors) {
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt + "--recompute-activation-function"), 32 - 8);
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt + "--recompute-norm"), 32 - 4);
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt + "--swap-attention"), 32 - 12);
  EXPECT_EQ(kept_by_a_layer(1, 1, gpt + "--swap-attention --recompute-num-layers 9"), 2);
  EXPECT_EQ(kept_by_a_layer(2, 1, gpt + "--context-parallel-size 2"), 32 / 2);
}

TEST(Memory, TheFirstStageKeepsAMicrobatchForEachStage) {
  const std::string deep = gpt + "--pipeline-model-parallel-size 4 --global-batch-size ";
  EXPECT_EQ(kept_by_a_layer(4, 4, deep + "16"), 4 * 32);
  EXPECT_EQ(kept_by_a_layer(4, 4, deep + "2"), 2 * 32);
  // The same paper's factor for interleaving is 1 + (p - 1) / (p v).
  EXPECT_EQ(kept_by_a_layer(4, 8, deep + "16 --num-virtual-stages-per-pipeline-rank 2"),
            8 * 32 * (1 + 3.0 / 8));
}

TEST(Memory, EachCommunicatorHasTwoBuffers) {
  // The job's own, and one each for the tensor, data and pipeline groups.
  const std::string flags = "--tensor-model-parallel-size 2 --pipeline-model-parallel-size 2";
  EXPECT_EQ(part_of(memory_use(8, flags), "hccl"), 4.0 * (400 << 20));
  EXPECT_EQ(part_of(memory_use(1, ""), "hccl"), 0);
}

}  // namespace
}  // namespace plait::replay::model
