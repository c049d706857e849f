// The calls and bytes of each kind of group, against closed forms.
#include "replay/model/models.hpp"

namespace plait::replay::model {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

/// How many calls there are of each size, in bytes of the whole buffer.
using CallsBySize = std::map<double, int>;

double whole_bytes(const Collective& collective, double ranks) {
  const auto size = static_cast<double>(size_of(collective.type));
  if (!collective.messages.empty()) return size * static_cast<double>(collective.messages[0].count);
  const bool has_shares = collective.op != Op::allreduce && collective.op != Op::sendrecv;
  return size * static_cast<double>(collective.count) * (has_shares ? ranks : 1);
}

CallsBySize calls_of(const Source& source, const std::string& group, Op op) {
  CallsBySize calls;
  for (const auto& action : source.step.actions) {
    if (!action->collective || action->collective->op != op || action->groups->name != group)
      continue;
    const auto ranks = static_cast<double>(action->groups->members[0].size());
    calls[whole_bytes(*action->collective, ranks)] += action->folded.value_or(Folded{}).calls;
  }
  return calls;
}

const Action& first_on(const Source& source, const std::string& group) {
  for (const auto& action : source.step.actions) {
    if (action->groups->name == group) return *action;
  }
  throw std::out_of_range("no action is on " + group);
}

const std::string eight_experts =
    "--num-experts 8 --moe-router-topk 2 --moe-token-dispatcher-type alltoall ";

TEST(TensorTraffic, IsFourAllReducesALayer) {
  const Source source = small_source(4, "--tensor-model-parallel-size 4 --global-batch-size 3");
  EXPECT_THAT(calls_of(source, "tensor", Op::allreduce),
              ElementsAre(Pair(2 * activations, 4 * 4 * 3)));
  EXPECT_THAT(calls_of(source, "tensor", Op::allgather), IsEmpty());
}

// The two matrices that are split by columns gather their input again for their gradient.
TEST(TensorTraffic, WithSequenceParallelismIsSixGathersAndFourScatters) {
  for (const char* fusion : {"", "--use-mc2"}) {
    const Source source = small_source(
        4, std::string("--tensor-model-parallel-size 4 --sequence-parallel ") + fusion);
    EXPECT_THAT(calls_of(source, "tensor", Op::allgather),
                ElementsAre(Pair(2 * activations, 6 * 4)));
    EXPECT_THAT(calls_of(source, "tensor", Op::reduce_scatter),
                ElementsAre(Pair(2 * activations, 4 * 4)));
  }
}

TEST(TensorTraffic, RecomputationRepeatsTheForwardCalls) {
  const Source source = small_source(4,
                                     "--tensor-model-parallel-size 4 --recompute-granularity full "
                                     "--recompute-method block --recompute-num-layers 3");
  EXPECT_THAT(calls_of(source, "tensor", Op::allreduce),
              ElementsAre(Pair(2 * activations, 4 * 4 + 2 * 3)));
}

TEST(TensorTraffic, TheEmbeddingAndTheLossAddTheirOwn) {
  const Source source = small_source(4, "--tensor-model-parallel-size 4 --vocab-size 4096");
  EXPECT_THAT(calls_of(source, "tensor", Op::allreduce),
              ElementsAre(Pair(4 * 2048, 3), Pair(2 * activations, 4 * 4 + 2)));
}

TEST(ContextTraffic, UlyssesExchangesQueriesKeysValuesAndOutput) {
  const Source source = small_source(4, "--context-parallel-size 4");
  const double queries = 2 * activations / 4;
  EXPECT_THAT(calls_of(source, "context", Op::alltoall),
              ElementsAre(Pair(queries / 2, 4 * 4), Pair(queries, 4 * 4)));
}

TEST(ContextTraffic, ARingPassesKeysAndValuesOnAndTheirGradientsRound) {
  const Source source =
      small_source(4, "--context-parallel-size 4 --context-parallel-algo megatron_cp_algo");
  EXPECT_THAT(calls_of(source, "context", Op::batch_sendrecv),
              ElementsAre(Pair(2 * 512 * (512 + 512), 4 * (3 + 3 + 4))));
}

TEST(Groups, FollowMegatronsOrder) {
  const Source source = small_source(
      32, eight_experts +
              "--tensor-model-parallel-size 2 --context-parallel-size 4 --ulysses-degree-in-cp 2 "
              "--context-parallel-algo hybrid_cp_algo --pipeline-model-parallel-size 2 "
              "--expert-model-parallel-size 4 --expert-tensor-parallel-size 1 --sequence-parallel");
  const auto first_group = [&](const char* name) {
    return first_on(source, name).groups->members[0];
  };
  EXPECT_THAT(first_group("tensor1"), ElementsAre(16, 17));
  EXPECT_THAT(first_group("context0"), ElementsAre(0, 2));
  EXPECT_THAT(first_group("context_ring0"), ElementsAre(0, 4));
  EXPECT_THAT(first_group("data0"), ElementsAre(0, 2, 4, 6, 8, 10, 12, 14));
  EXPECT_THAT(first_group("expert0"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(first_group("data_experts0"), ElementsAre(0, 4, 8, 12));
  EXPECT_THAT(first_group("pipeline_backward1"), ElementsAre(16, 0));
}

TEST(ExpertTraffic, IsFourAlltoAllsOfTheRoutedTokens) {
  const Source source =
      small_source(8, eight_experts + "--expert-model-parallel-size 4 --first-k-dense-replace 1");
  EXPECT_THAT(calls_of(source, "expert", Op::alltoall),
              ElementsAre(Pair(2 * activations * 2, 4 * 3)));
  EXPECT_THAT(calls_of(source, "data_experts", Op::allreduce),
              ElementsAre(Pair(4 * 3 * 2 * ffn_weights, 1)));
}

TEST(ExpertTraffic, AcrossTensorRanksEachSendsItsOwnTokens) {
  const Source source = small_source(8, eight_experts +
                                            "--tensor-model-parallel-size 2 --sequence-parallel "
                                            "--expert-model-parallel-size 4 --moe-tp-extend-ep");
  EXPECT_THAT(calls_of(source, "expert", Op::alltoall), ElementsAre(Pair(2 * activations, 4 * 4)));
  EXPECT_EQ(first_on(source, "expert").groups->members[0].size(), 8);
}

TEST(ExpertTraffic, TheAllGatherDispatcherMovesAllTokensOfTheGroup) {
  const Source source = small_source(4, "--num-experts 8 --expert-model-parallel-size 4");
  for (const Op op : {Op::allgather, Op::reduce_scatter}) {
    EXPECT_THAT(calls_of(source, "expert", op), ElementsAre(Pair(2 * activations * 4, 2 * 4)));
  }
}

TEST(ExpertTraffic, SkewSendsMoreToOneRankAndAsMuchInAll) {
  const Source source =
      small_source(4, eight_experts + "--expert-model-parallel-size 4 --routing-skew 2.5");
  const std::vector<Count>& counts = first_on(source, "expert").collective->counts;
  const double mean = activations * 2 / 4;
  EXPECT_THAT(std::vector(counts.begin(), counts.begin() + 4),
              ElementsAre(2.5 * mean, mean / 2, mean / 2, mean / 2));
}

TEST(DataTraffic, PlainReducesAllGradientsInThirtyTwoBits) {
  EXPECT_THAT(calls_of(small_source(4, ""), "data", Op::allreduce),
              ElementsAre(Pair(4 * 4 * layer_weights, 1)));
  EXPECT_THAT(calls_of(small_source(4, "--overlap-grad-reduce --global-batch-size 12"), "data",
                       Op::allreduce),
              ElementsAre(Pair(4 * layer_weights, 4)));
}

TEST(DataTraffic, FullShardingGathersTwiceAndScattersForEachMicrobatch) {
  const Source source = small_source(4, "--use-torch-fsdp2 --global-batch-size 12");
  EXPECT_THAT(calls_of(source, "data", Op::allgather),
              ElementsAre(Pair(2 * layer_weights, 2 * 4 * 3)));
  EXPECT_THAT(calls_of(source, "data", Op::reduce_scatter),
              ElementsAre(Pair(4 * layer_weights, 4 * 3)));
}

TEST(PipelineTraffic, IsOneMessageEachWayForEachChunkAndMicrobatch) {
  const Source source =
      small_source(4,
                   "--pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 1 "
                   "--tensor-model-parallel-size 2 --sequence-parallel --global-batch-size 6");
  const auto sends = [&](const char* group) { return calls_of(source, group, Op::sendrecv); };
  EXPECT_THAT(sends("pipeline_forward0"), ElementsAre(Pair(activations, 2 * 6)));
  EXPECT_THAT(sends("pipeline_forward1"), ElementsAre(Pair(activations, 6)));
  EXPECT_THAT(sends("pipeline_backward1"), ElementsAre(Pair(activations, 2 * 6)));
}

// The figures are those of ranks 0 and 2 in the profile test/st/level2 of Ascend/msinsight, a step
// of Qwen3-0.6B. It counts what crosses the link, which is half of a gathered or scattered buffer.
TEST(RealProfile, HasTheSameLargeCalls) {
  const Source source = small_source(
      4,
      "--num-layers 28 --ffn-hidden-size 3072 --kv-channels 128 --qk-layernorm --vocab-size 151936 "
      "--seq-length 4096 --global-batch-size 4 --pipeline-model-parallel-size 2 "
      "--use-distributed-optimizer");
  EXPECT_THAT(calls_of(source, "data0", Op::reduce_scatter),
              ElementsAre(Pair(2 * 311'164'928.0, 1), Pair(2 * 440'466'432.0, 1)));
  EXPECT_THAT(calls_of(source, "data0", Op::allgather),
              ElementsAre(Pair(2 * 155'582'464.0, 1), Pair(2 * 220'233'216.0, 1)));
  EXPECT_THAT(calls_of(source, "data1", Op::reduce_scatter),
              ElementsAre(Pair(2 * 311'164'928.0, 1), Pair(2 * 440'468'480.0, 1)));
  EXPECT_THAT(calls_of(source, "pipeline_embedding0", Op::allreduce),
              ElementsAre(Pair(622'329'856.0, 1)));
  for (const char* group : {"pipeline_forward0", "pipeline_backward1"}) {
    EXPECT_THAT(calls_of(source, group, Op::sendrecv), ElementsAre(Pair(8'388'608.0, 2)));
  }
}

}  // namespace
}  // namespace plait::replay::model
