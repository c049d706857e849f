#include "replay/model/models.hpp"

namespace plait::replay::model {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string launch_script = R"(#!/bin/bash
export HCCL_BUFFSIZE=100
NNODES=2
TP=4
ARGS="
    --tensor-model-parallel-size ${TP} \
    --num-layers 8 --hidden-size 1024 --num-attention-heads 8 --seq-length=512 \
    --global_batch_size 32 --vocab-size 1000 --bf16 --use-mc2 --lr 1e-4
"
torchrun --nproc_per_node 8 --nnodes $NNODES pretrain_gpt.py $ARGS --load $CHECKPOINT | tee log
)";

Description small_job(const std::string& flags) { return describe(small_model + flags, "f", {}); }

TEST(LaunchScript, GivesTheJobAndItsSize) {
  const Description job = describe(launch_script, "run.sh", {});
  EXPECT_EQ(job.ranks, 16);
  EXPECT_EQ(job.training.layout.tensor, 4);
  EXPECT_EQ(job.training.batch, (Batch{.sequence = 512, .microbatch = 1, .global = 32}));
  EXPECT_EQ(job.training.architecture.ffn, 4096);
  EXPECT_EQ(job.training.storage.hccl_buffer, 100 << 20);
  EXPECT_TRUE(job.training.overlaps.tensor);
  EXPECT_THAT(job.remarks.warnings, IsEmpty());
}

TEST(LaunchScript, TheUsersFlagsAndVariablesWin) {
  const Description job =
      describe(launch_script, "run.sh",
               {.flags = {"--seq-length", "256", "--no-use-mc2"}, .variables = {{"TP", "2"}}});
  EXPECT_EQ(job.training.layout.tensor, 2);
  EXPECT_EQ(job.training.batch.sequence, 256);
  EXPECT_FALSE(job.training.overlaps.tensor);
}

TEST(LaunchScript, EachReplicaKeepsItsBatchWhenThereAreMore) {
  const Source source = read_model(launch_script, "run.sh", {.data = 12});
  EXPECT_EQ(source.step.ranks, 4 * 12);
  EXPECT_EQ(source.figures.model.value_or(ModelFigures{}).tokens, 32 * 3 * 512);
}

TEST(LaunchScript, WithoutASizeItTakesTheTopology) {
  EXPECT_EQ(small_source(24, "").step.ranks, 24);
  EXPECT_EQ(small_source(24, "--nproc-per-node 8 --nnodes $N").step.ranks, 24);
}

TEST(LaunchScript, NamesWhatItCannotResolve) {
  EXPECT_THAT([] { small_job("--micro-batch-size $MBS"); },
              is_refused_with("f:1: --micro-batch-size depends on '$MBS'"));
  EXPECT_THAT([] { describe("torchrun pretrain_gpt.py $ARGS", "f", {}); },
              is_refused_with("--num-layers is missing; if it is in '$ARGS'"));
  EXPECT_THAT(small_job("$MOE_ARGS").remarks.warnings, ElementsAre(HasSubstr("'$MOE_ARGS'")));
}

TEST(LaunchScript, WarnsOnlyOfFlagsThatChangeTheTime) {
  EXPECT_THAT(small_job("--tp-2d --clip-grad 1 --fp8-format e4m3").remarks.warnings,
              ElementsAre(HasSubstr("not modelled: --fp8-format, --tp-2d.")));
}

TEST(Stages, TakeTheirLayersAsTheFlagsSay) {
  using Chunks = std::vector<std::vector<int>>;
  const auto chunks = [](const std::string& flags) {
    return layers_of_chunks(small_job("--pipeline-model-parallel-size 2 " + flags).training);
  };
  EXPECT_EQ(chunks(""), (Chunks{{0, 1}, {2, 3}}));
  EXPECT_EQ(chunks("--num-layers 5"), (Chunks{{0, 1, 2}, {3, 4}}));
  EXPECT_EQ(chunks("--num-layer-list 1,3"), (Chunks{{0}, {1, 2, 3}}));
  EXPECT_EQ(chunks("--decoder-last-pipeline-num-layers 1"), (Chunks{{0, 1, 2}, {3}}));
  EXPECT_EQ(chunks("--noop-layers 0"), (Chunks{{0}, {1, 2}}));
  EXPECT_EQ(chunks("--num-layers 3 --account-for-loss-in-pipeline-split"), (Chunks{{0, 1}, {2}}));
  EXPECT_EQ(chunks("--num-layers-per-virtual-pipeline-stage 1 --noop-layers 3"),
            (Chunks{{0}, {1}, {2}, {}}));
}

TEST(Experts, HaveTheSameMeaningInEachSpelling) {
  const std::string shared = "--num-experts 8 --tensor-model-parallel-size 2 ";
  EXPECT_EQ(
      small_job(shared + "--moe-intermediate-size 64 --n-shared-experts 2 --moe-layer-freq -1 "
                         "--first-k-dense-replace 3 --moe-tp-extend-ep")
          .training,
      small_job(shared + "--moe-ffn-hidden-size 64 --moe-shared-expert-intermediate-size 128 "
                         "--moe-layer-freq '([0]*3 + [1]*1)' --expert-model-parallel-size 2 "
                         "--expert-tensor-parallel-size 1")
          .training);
}

struct FlagsCase {
  const char* name;
  const char* flags;
  const char* error = "";
};

std::string name_of(const testing::TestParamInfo<FlagsCase>& test) { return test.param.name; }

class WrittenFlags : public testing::TestWithParam<FlagsCase> {};

TEST_P(WrittenFlags, AreReadBackAsTheSameJob) {
  const Training job = small_job(GetParam().flags).training;
  EXPECT_NE(job, small_job("").training);
  EXPECT_EQ(describe(flags_of(job), "f", {}).training, job);
}

INSTANTIATE_TEST_SUITE_P(
    Jobs, WrittenFlags,
    testing::ValuesIn(std::vector<FlagsCase>{
        {"hybrid_context",
         "--context-parallel-size 4 --context-parallel-algo hybrid_cp_algo --ulysses-degree-in-cp "
         "2"},
        {"ring", "--context-parallel-size 4 --cp-comm-type p2p --use-fused-ring-attention-update"},
        {"interleaved",
         "--pipeline-model-parallel-size 2 --num-layers-per-virtual-pipeline-stage 1 --noop-layers "
         "3"},
        {"uneven", "--pipeline-model-parallel-size 2 --num-layer-list 3,1 --micro-batch-size 2"},
        {"latent", "--multi-latent-attention --q-lora-rank 96 --kv-lora-rank 32 --v-head-dim 16"},
        {"experts",
         "--num-experts 8 --moe-router-topk 3 --n-shared-experts 1 --first-k-dense-replace 1 "
         "--moe-token-dispatcher-type alltoall_seq --moe-expert-capacity-factor 1.1 "
         "--routing-skew 1.5 --moe-fb-overlap --mtp-num-layers 1"},
        {"recomputation",
         "--recompute-granularity full --recompute-method block --recompute-num-layers 2 "
         "--recompute-activation-function --recompute-norm --recompute-norm-num-layers 1"},
        {"swapping", "--swap-attention --recompute-num-layers 2 --swap-optimizer"},
        {"storage", "--no-bf16 --fp16 --use-torch-fsdp2 --hidden-dropout 0.1"},
        {"windows", "--interleave-sliding-window 512 --post-norm --use-fused-rmsnorm"},
    }),
    name_of);

class BadFlags : public testing::TestWithParam<FlagsCase> {};

TEST_P(BadFlags, AreRefusedWithTheirCause) {
  EXPECT_THAT([] { small_source(8, GetParam().flags); }, is_refused_with(GetParam().error));
}

INSTANTIATE_TEST_SUITE_P(
    Jobs, BadFlags,
    testing::ValuesIn(std::vector<FlagsCase>{
        {"no_value", "--seq-length", "--seq-length needs a value"},
        {"no_number", "--hidden-size big", "--hidden-size: "},
        {"ranks", "--tensor-model-parallel-size 16", "replicas of 16 NPUs"},
        {"heads", "--tensor-model-parallel-size 8 --num-attention-heads 4", "attention heads (4)"},
        {"batch", "--global-batch-size 12", "(8) must divide the global batch (12)"},
        {"stages", "--pipeline-model-parallel-size 8", "4 layers are too few for 8 stages"},
        {"layer_list", "--pipeline-model-parallel-size 2 --num-layer-list 1,2", "with 3 layers"},
        {"dense", "--expert-model-parallel-size 2", "needs a model with experts"},
        {"experts", "--num-experts 6 --expert-model-parallel-size 4", "divide the experts (6)"},
        {"dispatcher", "--num-experts 2 --moe-token-dispatcher-type altoall", "'alltoall'?"},
        {"long_step", "--global-batch-size 16000000", "too long a step"},
    }),
    name_of);

}  // namespace
}  // namespace plait::replay::model
