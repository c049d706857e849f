#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::HasSubstr;

class PlanCommand : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("config.json", R"({"model_type": "llama", "num_hidden_layers": 32, "hidden_size": 4096,
        "intermediate_size": 11008, "num_attention_heads": 32, "vocab_size": 32000})");
  }
};

TEST_F(PlanCommand, ReplayGivesEachRowAgainFromItsFlags) {
  const Ran ran = plait(
      "plan config.json -t atlas-800t-a2 --sequence 2048 --global-batch 16 --top 3 --format json");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Json rows = ran.json().at("results");
  ASSERT_EQ(rows.size(), 3);
  double before = 0;
  for (const Json& row : rows) {
    const auto degree = [&](const char* name) { return row.at(name).get<int>(); };
    EXPECT_EQ(degree("tensor") * degree("context") * degree("data") * degree("pipeline"), 8);
    EXPECT_EQ(row.at("fits"), true);
    EXPECT_GE(row.at("step_ms"), std::exchange(before, row.at("step_ms")));
    EXPECT_NEAR(row.at("tokens_per_s_per_npu"), 16 * 2048 / 8.0 / (before / 1e3), 1e-6);
    write("flags", row.at("flags"));
    const Json again =
        plait("replay flags -t atlas-800t-a2 --format json").json().at("results").at(0);
    EXPECT_EQ(again.at("step_ms"), row.at("step_ms"));
    EXPECT_EQ(again.at("memory_GiB"), row.at("memory_GiB"));
  }
}

TEST_F(PlanCommand, TheTableAndItsFlagsFitIn120Columns) {
  const Ran ran = plait("plan config.json -t atlas-800t-a2 --global-batch 16 --report page.html");
  ASSERT_EQ(ran.status, 0) << ran.err;
  std::istringstream lines(ran.out);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 120) << line;
  EXPECT_THAT(ran.out, HasSubstr("--tensor-model-parallel-size"));
  EXPECT_THAT(read("page.html"), HasSubstr("--tensor-model-parallel-size"));
}

TEST_F(PlanCommand, NamesTheSmallestClusterIfNothingFits) {
  write("one.yaml", "{product: atlas-800t-a2, servers: [1]}");
  const Ran ran = plait("plan config.json -t one.yaml --format json");
  EXPECT_EQ(ran.status, 1);
  EXPECT_EQ(ran.json().at("results"), Json::array());
  EXPECT_THAT(ran.err, HasSubstr("would do has 1 server, or 8 NPUs"));
}

TEST_F(PlanCommand, RefusesAStepFile) {
  const Ran ran = plait("plan $SOURCE/examples/replay/overlap.yaml -t atlas-800t-a2");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, HasSubstr("no Hugging Face configuration"));
}

TEST_F(PlanCommand, ReplayOfAScriptRunsNothingInIt) {
  write("run.sh",
        "#!/bin/bash\ntouch ran\nX=$(touch ran)\npython pretrain_gpt.py --num-layers 2 "
        "--hidden-size 64 --num-attention-heads 2 --seq-length 64 --bf16 --save `touch ran`\n");
  EXPECT_EQ(plait("replay run.sh -t atlas-800t-a2").status, 0);
  EXPECT_NE(shell("test -e ran").status, 0);
}

}  // namespace
}  // namespace plait::cli
