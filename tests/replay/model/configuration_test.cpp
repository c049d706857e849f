#include "core/text/file.hpp"
#include "replay/model/models.hpp"

namespace plait::replay::model {
namespace {

struct ConfigurationCase {
  const char* name;
  const char* json;
  /// As the model's publisher states them.
  double parameters;
};

class Configuration : public testing::TestWithParam<ConfigurationCase> {};

TEST_P(Configuration, HasThePublishedParameters) {
  const Description job = describe(GetParam().json, "config.json", {});
  EXPECT_NEAR(count_parameters(job.training.architecture) / GetParam().parameters, 1, 0.002);
  EXPECT_THAT(job.remarks.warnings, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(
    Families, Configuration,
    testing::ValuesIn(std::vector<ConfigurationCase>{
        {"llama2_7b",
         R"({"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096, "vocab_size": 32000,
             "intermediate_size": 11008, "num_attention_heads": 32, "rope_scaling": null})",
         6.738e9},
        {"qwen3_0_6b_with_tied_embeddings_and_a_head_size",
         R"({"model_type": "qwen3", "num_hidden_layers": 28, "hidden_size": 1024, "head_dim": 128,
             "intermediate_size": 3072, "num_attention_heads": 16, "num_key_value_heads": 8,
             "vocab_size": 151936, "tie_word_embeddings": true, "sliding_window": null})",
         0.596e9},
        {"qwen3_235b",
         R"({"model_type": "qwen3_moe", "num_hidden_layers": 94, "hidden_size": 4096, "head_dim": 128,
             "num_attention_heads": 64, "num_key_value_heads": 4, "vocab_size": 151936,
             "num_experts": 128, "num_experts_per_tok": 8, "moe_intermediate_size": 1536})",
         235e9},
        {"qwen1_5_moe_with_a_shared_expert",
         R"({"model_type": "qwen2_moe", "num_hidden_layers": 24, "hidden_size": 2048,
             "num_attention_heads": 16, "vocab_size": 151936, "num_experts": 60,
             "num_experts_per_tok": 4, "moe_intermediate_size": 1408,
             "shared_expert_intermediate_size": 5632})",
         14.3e9},
        {"mixtral_8x7b",
         R"({"model_type": "mixtral", "num_hidden_layers": 32, "hidden_size": 4096,
             "intermediate_size": 14336, "num_attention_heads": 32, "num_key_value_heads": 8,
             "vocab_size": 32000, "num_local_experts": 8, "num_experts_per_tok": 2})",
         46.7e9},
        {"deepseek_v2_lite_without_a_query_rank",
         R"({"model_type": "deepseek_v2", "num_hidden_layers": 27, "hidden_size": 2048,
             "intermediate_size": 10944, "num_attention_heads": 16, "vocab_size": 102400,
             "q_lora_rank": null, "kv_lora_rank": 512, "qk_nope_head_dim": 128,
             "qk_rope_head_dim": 64, "v_head_dim": 128, "first_k_dense_replace": 1,
             "n_routed_experts": 64, "n_shared_experts": 2, "num_experts_per_tok": 6,
             "moe_intermediate_size": 1408})",
         15.7e9},
        {"glm4_9b",
         R"({"model_type": "chatglm", "num_layers": 40, "hidden_size": 4096, "kv_channels": 128,
             "ffn_hidden_size": 13696, "num_attention_heads": 32, "multi_query_attention": true,
             "multi_query_group_num": 2, "padded_vocab_size": 151552})",
         9.4e9},
    }),
    [](const auto& test) { return test.param.name; });

TEST(DeepSeekV3, HasItsPublishedParametersAndReplaysOnSixteenStages) {
  const std::string json = text::read_file(PLAIT_SOURCE_DIR "/examples/replay/deepseek-v3.json");
  const Source source =
      read_model(json, "config.json",
                 {.data = 8,
                  .flags = {"--pipeline-model-parallel-size=16", "--expert-model-parallel-size=8",
                            "--global-batch-size=8"}});
  const ModelFigures figures = source.figures.model.value_or(ModelFigures{});
  EXPECT_EQ(source.step.ranks, 128);
  EXPECT_NEAR(figures.parameters, 671e9, 0.1e9);
  // Each token uses 37 billion weights, and the products of attention add 15 GFLOP.
  EXPECT_NEAR(figures.flops / figures.tokens, 6 * 37e9 + 3 * 61 * 4096 * 128 * 320.0, 3e9);
  EXPECT_FALSE(figures.memory.fits());
}

TEST(BadConfiguration, NamesTheKeyAndItsLine) {
  const auto reading = [](const char* json) { return [=] { describe(json, "c.json", {}); }; };
  EXPECT_THAT(reading(R"({"hidden_size": 64})"), is_refused_with("needs 'num_hidden_layers'"));
  EXPECT_THAT(reading("{\"hidden_size\": 64,\n\"num_hidden_layers\": -1}"),
              is_refused_with("c.json:2: "));
}

TEST(ModelFile, WithoutParallelIsAReplicaOnEachNpu) {
  const std::string yaml =
      "model: {layers: 2, hidden: 1024, ffn: 4096}\nbatch: {sequence: 512, microbatches: 3}\n";
  for (const std::string& file : {yaml, yaml + "tflops: 100"}) {
    const Source source = read_model(file, "m.yaml", on("{product: atlas-800t-a2, servers: 2}"));
    EXPECT_EQ(source.step.ranks, 16);
    EXPECT_EQ(source.figures.model.value_or(ModelFigures{}).tokens, 16 * 3 * 512);
  }
}

TEST(KindOfFile, IsToldFromItsContent) {
  EXPECT_TRUE(is_model("--num-layers 2"));
  EXPECT_TRUE(is_model("{model: {layers: 2}}"));
  EXPECT_FALSE(is_model("# model: {layers: 2}, --num-layers 2\nranks: 2\nsteps: [{compute: 1ms}]"));
  EXPECT_FALSE(is_model("ranks: 2\ngroups: {model: all, batch: all}\nsteps: [{compute: 1ms}]"));
}

}  // namespace
}  // namespace plait::replay::model
