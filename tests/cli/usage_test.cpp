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

}  // namespace
}  // namespace plait::cli
