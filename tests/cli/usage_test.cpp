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

TEST_F(Usage, ExplainsCommonSlips) {
  const auto said = [&](const std::string& options) {
    return plait("predict -t atlas-800t-a2 --op allgather " + options).err;
  };
  EXPECT_THAT(said("-b 8 -e 128M"), testing::HasSubstr("--bytes 8:128MiB"));
  EXPECT_THAT(said("--size 1MiB"), testing::HasSubstr("--bytes 64MiB"));
  EXPECT_THAT(said("--bytes 1MiB --ranks 4"), testing::HasSubstr("for the first 4, write 0-3"));
  EXPECT_THAT(said("--bytes 8"), testing::HasSubstr("--bytes 8 rounds down to nothing"));
  EXPECT_THAT(said("--bytes 1MiB --buffsize 200MiB"), testing::HasSubstr("in MiB, with no unit"));
  EXPECT_EQ(said("--bytes 32 --ranks 0-3"), "");
}

}  // namespace
}  // namespace plait::cli
