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

}  // namespace
}  // namespace plait::cli
