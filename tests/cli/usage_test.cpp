#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using Usage = RunsPlait;

TEST_F(Usage, HelpIsAResultOnlyWhenAskedFor) {
  const Ran asked = plait("--help");
  EXPECT_EQ(asked.status, 0);
  EXPECT_THAT(asked.out, testing::HasSubstr("Usage"));

  const Ran bare = plait("");
  EXPECT_EQ(bare.status, 2);
  EXPECT_EQ(bare.out, "");
  EXPECT_THAT(bare.err, testing::HasSubstr("Usage"));
}

TEST_F(Usage, SuggestsWhatWasMeant) {
  EXPECT_EQ(plait("predcit").err, "plait: unknown command 'predcit'; did you mean 'predict'?\n");
  EXPECT_EQ(plait("predict --topolgy=ideal").err,
            "plait: unknown option '--topolgy'; did you mean '--topology'?\n");
}

TEST_F(Usage, NoOutputOverwritesAnotherFileOfTheCommand) {
  const std::string topology = "{product: ideal, servers: 2}";
  const std::string step = "{ranks: 2, steps: [{compute: 1ms}]}";
  write("t.yaml", topology);
  write("step.yaml", step);
  ASSERT_EQ(shell("ln -s t.yaml link.yaml").status, 0);
  const std::string predict = "predict -t t.yaml --op allreduce --bytes 1KiB ";
  for (const std::string& arguments : std::vector<std::string>{
           "topo t.yaml -o ./t.yaml", "tune -t t.yaml -o link.yaml",
           "replay step.yaml -t t.yaml --trace step.yaml", "run -t t.yaml --trace t.yaml -- true",
           predict + "--report t.yaml", predict + "--report new --trace ./new"}) {
    const Ran ran = plait(arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, testing::HasSubstr("would overwrite")) << arguments;
  }
  EXPECT_EQ(read("t.yaml"), topology);
  EXPECT_EQ(read("step.yaml"), step);
}

TEST_F(Usage, RefusesASweepOrAStepOfHours) {
  write("step.yaml",
        "{ranks: 128, steps: [{repeat: 100000, steps: [{op: alltoall, bytes: 64MiB},"
        " {op: allreduce, bytes: 64MiB, stream: side}]}]}");
  for (const char* arguments :
       {"replay step.yaml -t $SOURCE/topologies/a2-128-leaf-spine.yaml",
        "predict -t $SOURCE/topologies/a2-16384.yaml --op allreduce --bytes 1KiB:64GiB --exact "
        "--algo ring --iters 1000"}) {
    const Ran ran = plait(arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, testing::HasSubstr("add --force")) << arguments;
  }
}

TEST_F(Usage, ExplainsCommonSlips) {
  const auto said = [&](const std::string& options) {
    return plait("predict -t atlas-800t-a2 --op allgather " + options).err;
  };
  EXPECT_THAT(said("-b 8 -e 128M"), testing::HasSubstr("--bytes 8:128MiB"));
  EXPECT_THAT(said("--size 1MiB"), testing::HasSubstr("--bytes 64MiB"));
  EXPECT_THAT(said("--bytes 1MiB --ranks 4"), testing::HasSubstr("for the first 4, write 0-3"));
  EXPECT_THAT(said("--bytes 8"), testing::HasSubstr("--bytes 8 rounds down to nothing"));
  EXPECT_THAT(said("--bytes 1MiB --buffsize 200MiB"), testing::HasSubstr("in MiB, with no unit"));
  // On another engine, a warning would say that the vector cores are faster.
  EXPECT_EQ(said("--bytes 32 --ranks 0-3 --engine aiv"), "");
}

}  // namespace
}  // namespace plait::cli
