// The times of generated steps, on hardware whose figures are round.
#include <fmt/core.h>

#include "replay/model/models.hpp"
#include "replay/steps.hpp"

namespace plait::replay::model {
namespace {

/// Only products take time. `compute` may add keys.
std::string ideal_npus(int ranks, const char* bandwidth, const std::string& compute = "") {
  return fmt::format(
      "{{product: ideal, servers: {}, network: {{latency: 0, bandwidth: {}}}, "
      "compute: {{tflops_16: 1, {}}}}}",
      ranks, bandwidth, compute);
}

StepTimes times_on(const std::string& topology, const std::string& flags) {
  return play(read_model(small_model + flags, "run.sh", on(topology)).step, topology);
}

const char* const instant = "1e9GB/s";
// A token attends to half the sequence and half a tile of 256. The backward pass has twice the
// products of a matrix, and 2.5 times those of fused attention.
constexpr Seconds matrix_forward = 2 * 2048 * (attention_weights + ffn_weights) / 1e12;
constexpr Seconds attention_forward = 4 * 2048.0 * (1024 + 128) * 1024 / 1e12;
constexpr Seconds layer_time = 3 * matrix_forward + 3.5 * attention_forward;

TEST(Compute, IsTheOperationsOverTheRate) {
  const std::string one = ideal_npus(1, instant);
  EXPECT_NEAR(times_on(one, "--global-batch-size 3").step, 3 * 4 * layer_time, 1e-9);
  EXPECT_NEAR(times_on(one, "--recompute-granularity full").step,
              4 * (layer_time + matrix_forward + attention_forward), 1e-9);
  EXPECT_NEAR(times_on(one, "--recompute-granularity selective").step,
              4 * (layer_time + attention_forward), 1e-9);
  EXPECT_NEAR(times_on(one, "--vocab-size 5000").step,
              4 * layer_time + 6 * activations * 5000 / 1e12, 1e-9);
}

TEST(Compute, TheSoftmaxHasARateOfItsOwn) {
  const Seconds scores = 3.5 * 4 * 16 * 2048.0 * (1024 + 128) / 1e9;
  EXPECT_NEAR(times_on(ideal_npus(1, instant, "gigascores: 1"), "").step, 4 * layer_time + scores,
              1e-9);
}

TEST(Compute, ASlowHostSetsThePaceWhateverTheBatch) {
  const std::string slow = ideal_npus(1, instant, "issue: 1s");
  EXPECT_NEAR(times_on(slow, "--micro-batch-size 2").step, times_on(slow, "").step, 1e-9);
}

TEST(Compute, TheBusiestExpertsSetThePace) {
  const auto step = [](const char* skew) {
    return times_on(ideal_npus(4, instant),
                    "--num-experts 8 --expert-model-parallel-size 4 --moe-token-dispatcher-type "
                    "alltoall --routing-skew " +
                        std::string(skew))
        .step;
  };
  EXPECT_NEAR(step("1.5") - step("1"), 0.5 * 4 * 6 * 2 * 2048 * ffn_weights / 1e12, 1e-6);
}

struct PipelineCase {
  int stages;
  int chunks;
  int microbatches;
};

class Pipeline : public testing::TestWithParam<PipelineCase> {};

// Narayanan et al., "Efficient large-scale language model training on GPU clusters", section 2.2.
TEST_P(Pipeline, HasTheTextbookBubble) {
  const auto [stages, chunks, microbatches] = GetParam();
  const StepTimes times = times_on(
      ideal_npus(stages, instant),
      fmt::format("--num-layers {} --pipeline-model-parallel-size {} --global-batch-size {} "
                  "--num-layers-per-virtual-pipeline-stage 1",
                  stages * chunks, stages, microbatches));
  EXPECT_NEAR(times.compute, microbatches * chunks * layer_time, 1e-6);
  EXPECT_NEAR(times.bubble(), (stages - 1) * layer_time, 1e-6);
}

INSTANTIATE_TEST_SUITE_P(Schedules, Pipeline,
                         testing::Values(PipelineCase{2, 1, 1}, PipelineCase{4, 1, 2},
                                         PipelineCase{4, 1, 9}, PipelineCase{2, 2, 2},
                                         PipelineCase{4, 3, 4}, PipelineCase{4, 2, 16}),
                         [](const auto& test) {
                           return fmt::format("stages{}_chunks{}_microbatches{}", test.param.stages,
                                              test.param.chunks, test.param.microbatches);
                         });

TEST(UnevenStages, TheLongestSetsThePace) {
  const StepTimes times =
      times_on(ideal_npus(2, instant),
               "--pipeline-model-parallel-size 2 --num-layer-list 1,3 --global-batch-size 5");
  EXPECT_NEAR(times.step, (5 * 3 + 1) * layer_time, 1e-6);
}

// Between two ranks at 25 GB/s, an AllReduce moves its buffer once, and the others half of theirs.
TEST(Overlap, LeavesOnlyTheFirstLayersDataTraffic) {
  const std::string two = ideal_npus(2, "25GB/s");
  const Seconds gradients = 4 * layer_weights / 25e9;
  EXPECT_NEAR(times_on(two, "").exposed, 4 * gradients, 1e-6);
  EXPECT_NEAR(times_on(two, "--overlap-grad-reduce").exposed, gradients, 1e-6);
  const std::string sharded = "--use-distributed-optimizer --overlap-grad-reduce ";
  EXPECT_NEAR(times_on(two, sharded).exposed, gradients / 2 + 4 * gradients / 4, 1e-6);
  EXPECT_NEAR(times_on(two, sharded + "--overlap-param-gather").exposed,
              gradients / 2 + gradients / 4, 1e-6);
}

TEST(Overlap, Mc2HidesTheSixCallsThatMegatronDoesNot) {
  const std::string two = ideal_npus(2, "25GB/s");
  const std::string split = "--tensor-model-parallel-size 2 --sequence-parallel ";
  EXPECT_NEAR(times_on(two, split).exposed, 4 * 6 * activations / 25e9, 1e-6);
  EXPECT_NEAR(times_on(two, split + "--use-mc2").exposed, 0, 1e-6);
}

TEST(Overlap, HidesExpertTrafficAsFarAsTheFlagsAsk) {
  const auto exposed = [](const char* flags) {
    return times_on(ideal_npus(2, "25GB/s"),
                    "--num-experts 2 --expert-model-parallel-size 2 --moe-token-dispatcher-type "
                    "alltoall " +
                        std::string(flags))
        .exposed_by.at(static_cast<int>(Parallelism::expert));
  };
  const Seconds call = 2 * activations / 25e9;
  EXPECT_NEAR(exposed(""), 4 * 4 * call, 1e-6);
  EXPECT_NEAR(exposed("--moe-alltoall-overlap-comm"), 4 * 2 * call, 1e-6);
  EXPECT_NEAR(exposed("--moe-fb-overlap"), 0, 1e-6);
}

class FoldedStep : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(FoldedStep, IsCloseToSimulatingEveryCall) {
  const std::string topology =
      "{product: atlas-800t-a2, servers: [4, 4], network: {servers_per_leaf: 1, oversubscription: "
      "4}}";
  const Step step =
      read_model(small_model + "--global-batch-size 8 --use-distributed-optimizer " +
                     "--overlap-grad-reduce --overlap-param-gather " + GetParam().second,
                 "run.sh", on(topology))
          .step;
  const Step every_call = unfolded(step, 1e6).value_or(Step{});
  EXPECT_NEAR(play(step, topology).step / play(every_call, topology).step, 1, 0.05);
}

INSTANTIATE_TEST_SUITE_P(
    Layouts, FoldedStep,
    testing::Values(
        std::pair("tensor_and_data", "--tensor-model-parallel-size 4 --sequence-parallel"),
        std::pair("pipeline", "--tensor-model-parallel-size 2 --pipeline-model-parallel-size 2"),
        std::pair("experts",
                  "--num-experts 8 --expert-model-parallel-size 4 "
                  "--moe-token-dispatcher-type alltoall")),
    [](const auto& test) { return test.param.first; });

// Each stage has two leaves, and each of its four data groups has a rank under both.
TEST(Contention, GroupsShareTheUplinks) {
  const auto data_traffic = [](int oversubscription, const std::string& group) {
    const std::string topology = fmt::format(
        "{{product: ideal, servers: 16, compute: {{tflops_16: 1}}, network: {{latency: 0, "
        "servers_per_leaf: 4, oversubscription: {}}}}}",
        oversubscription);
    const StepTimes times =
        times_on(topology, "--tensor-model-parallel-size 4 --pipeline-model-parallel-size 2");
    return std::ranges::find(times.traffic, group, &Traffic::group)->time;
  };
  for (const char* group : {"data0", "data1"}) {
    EXPECT_NEAR(data_traffic(4, group) / data_traffic(1, group), 4, 1e-6) << group;
  }
}

}  // namespace
}  // namespace plait::replay::model
