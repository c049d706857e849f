#include "replay/trace/simai.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "plait/error.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

StepTimes ring_times(const Source& source) {
  return play(source.step, flat, {.algorithm = "ring"});
}

constexpr const char* two_layers = R"(2
first  -1 1000000 ALLREDUCE 25000000 2000000 NONE 0 1000000 NONE 0 0
second -1 1000000 NONE 0 1000000 ALLGATHER 50000000 1000000 ALLREDUCE 100000000 0
)";

TEST(Simai, RanksWaitForAllCallsButThoseOfTheWeights) {
  const std::string text = fmt::format(
      "HYBRID_TRANSFORMER_FWD_IN_BCKWD\tmodel_parallel_NPU_group: 2 all_gpus: 4\r\n{}", two_layers);
  ASSERT_TRUE(is_simai(text));
  // 3 ms forward and 3 ms back through the second layer. Its gradients then outlast the first's 3
  // ms.
  const StepTimes times = ring_times(read_simai(text, "f", {.ranks = 8}));
  EXPECT_EQ(times.ranks, 4);
  EXPECT_NEAR(times.step, 6e-3 + 4e-3, 1e-6);
  EXPECT_NEAR(times.compute, 7e-3, 1e-9);
  EXPECT_NEAR(ring_times(read_simai(text, "f", {.data = 4})).step, 6e-3 + 6e-3, 1e-6);
}

TEST(Simai, RecomputesFromTheCheckpoint) {
  const std::string text = fmt::format(
      "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 1 checkpoints: 1 0 "
      "checkpoint_initiates: 1 1\n{}",
      two_layers);
  EXPECT_NEAR(ring_times(read_simai(text, "f", {.ranks = 1})).step, 8e-3, 1e-9);
}

TEST(Simai, APipelineAddsItsSendsAndItsBubble) {
  const Source source = read_simai(
      "HYBRID_TRANSFORMER model_parallel_NPU_group: 1 pp: 4 vpp: 2 ga: 3 all_gpus: 4 pp_comm: "
      "25000000.0\n1\n"
      "layer -1 6000000 NONE 0 0 NONE 0 0 NONE 0 0",
      "f", {});
  const StepTimes times = play(source.step);
  EXPECT_NEAR(times.exposed, 2 * 2 * 3e-3, 1e-5);
  EXPECT_NEAR(times.bubble(), 6e-3 * (4 - 1) / (2 * 3), 1e-8);
}

TEST(Simai, ExpertGroupsDivideTheDataGroups) {
  const Step step = read_simai(
                        "HYBRID_TRANSFORMER model_parallel_NPU_group: 2 ep: 2 all_gpus: 8\n1\n"
                        "layer -1 0 ALLTOALL_EP 64 0 NONE 0 0 REDUCESCATTER_DP_EP 64 0",
                        "f", {})
                        .step;
  EXPECT_THAT(step.actions.front()->groups->members.front(), ElementsAre(0, 2));
  EXPECT_THAT(step.actions.back()->groups->members.front(), ElementsAre(0, 4));
}

TEST(Simai, ErrorsNameTheLine) {
  const std::string layer = "a -1 1 NONE 0 1 NONE 0 1 ALLREDUCE 64 1\n";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"MICRO\n2\n" + layer, "cut short: it has 1 of 2"},
           {fmt::format("MICRO\n1\n{0}{0}", layer), "f:4: there are more layers"},
           {"MICRO\n1\na -1 1 NONE 0 1", "f:3: a layer has 12 fields"},
           {"MICRO\n1\na -1 1 ALREDUCE 0 1 NONE 0 1 NONE 0 1", "mean 'ALLREDUCE'"},
           {"HYBRID_DLRM 4\n1\n" + layer, "f:1: the groups of 'HYBRID_DLRM'"},
           {"HYBRID_TRANSFORMER model_parallel_NPU_group: 3\n1\n" + layer,
            "8 ranks do not divide"}}) {
    EXPECT_THAT([file = text] { read_simai(file, "f", {.ranks = 8}); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

TEST(Aicb, TheStepIsTheEpochAfterTheSetUp) {
  const std::string text = R"([rank0 ~ rank7]
comm_type,comm_group,comm_group_size,msg_size,stage,dst,src,additional,_elapsed_time,algbw,busbw,count
CommType.all_reduce,CommGroup.dp_group,4,900000000,init.model_setup,None,None,,None,None,None,1
CommType.epoch_end,None,None,0,,None,None,,None,None,None,1
CommType.computation,None,None,((8, 1, 4), (4, 2)),forward,None,None,,3000000,None,None,1
CommType.computation,None,None,((10000, 1, 10000), (10000, 500)),forward,None,None,,None,None,None,1
CommType.all_gather,CommGroup.tp_group,2,50000000,forward,None,None,,None,None,None,1
CommType.reduce_scatter,CommGroup.dp_group,4,100000000,step,None,None,,None,None,None,1
CommType.epoch_end,None,None,0,,None,None,,None,None,None,1
CommType.all_reduce,CommGroup.dp_group,4,900000000,step,None,None,,None,None,None,1
)";
  ASSERT_TRUE(is_aicb(text));
  const SourceOptions options{.cluster =
                                  parse_cluster("{product: ideal, compute: {tflops_16: 100}}")};
  const StepTimes times = ring_times(read_aicb(text, "f", options));
  EXPECT_EQ(times.ranks, 8);
  EXPECT_NEAR(times.compute, 3e-3 + 1e-3, 1e-9);
  EXPECT_NEAR(times.exposed, 1e-3 + 3e-3, 1e-6);
}

TEST(Aicb, WithoutSizesOfGroupsItTakesTheCluster) {
  const std::string head = "Comm_Type;Comm_Group;Msg_Size\n";
  const Source source =
      read_aicb(head + "CommType.all_reduce;CommGroup.dp_group;25000000\n", "f", {.ranks = 8});
  EXPECT_NEAR(ring_times(source).step, 1.75e-3, 1e-6);
  EXPECT_THAT(source.figures.warnings, ElementsAre(HasSubstr("cut short")));
  EXPECT_THAT(
      [&] { read_aicb(head + "CommType.all_reduce;CommGroup.dp_group;\n", "f", {.ranks = 8}); },
      ThrowsMessage<InputError>(HasSubstr("f:2: msg_size must be a number")));
}

}  // namespace
}  // namespace plait::replay
