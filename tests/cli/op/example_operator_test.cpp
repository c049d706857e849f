// Builds, installs and runs examples/custom_allgather on the virtual CANN, as a user would.
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class ExampleOperator : public RunsPlait {
 protected:
  Ran with_cann(const std::string& line) const {
    return shell(
        "eval \"$(plait env)\"; export ASCEND_CUSTOM_OPP_PATH=\"$PWD/my cann\" CXXFLAGS=-O0; " +
        line);
  }
  void install() const {
    const Ran ran = with_cann(
        "mv \"$(plait op build --vendor cust --ops allgather_aicpu --custom_ops_path op)\" p.run "
        "&& "
        "./p.run --install && make -C op/testcase");
    ASSERT_EQ(ran.status, 0) << ran.err;
  }
  Ran run_on(const std::string& topology, const std::string& settings = "",
             const std::string& count = "") const {
    write("cluster.yaml", topology);
    return with_cann(
        settings + " timeout 60 plait run -t cluster.yaml -- op/testcase/custom_allgather_aicpu " +
        count);
  }
  void expect_right(const Ran& ran, int ranks) const {
    EXPECT_EQ(ran.status, 0) << ran.err;
    EXPECT_THAT(ran.out, HasSubstr("All " + std::to_string(ranks) + " outputs are right"));
  }
};

TEST_F(ExampleOperator, RunsOnceWhitelistedAndItsBugsAreReported) {
  const std::string two = "{product: ascend-950, servers: [2]}";
  const std::string eight = "{product: ascend-950, servers: [8]}";
  shell("cp -r \"$SOURCE/examples/custom_allgather\" op");
  ASSERT_NO_FATAL_FAILURE(install());

  const Ran unlisted = run_on(two);
  EXPECT_NE(unlisted.status, 0);
  EXPECT_THAT(unlisted.err, HasSubstr("ascend_package_load.ini"));

  shell("mkdir 'my cann/conf'; ./p.run --whitelist-entry >'my cann/conf/ascend_package_load.ini'");
  const Ran pair = run_on(two);
  expect_right(pair, 2);
  EXPECT_THAT(pair.out, AllOf(HasSubstr("rankId: 0, output: [ 0 0 1 1 ]\n"),
                              HasSubstr("rankId: 1, output: [ 0 0 1 1 ]\n")));
  expect_right(run_on(eight), 8);
  // 4.2 MiB from each rank, through a buffer of 2 MiB.
  expect_right(run_on("{product: ascend-950, servers: [3]}", "HCCL_BUFFSIZE=1", "1100001"), 3);
  expect_right(run_on("{product: atlas-800t-a3, servers: [4]}"), 4);

  // Plant a bug: drop the final handshake. Both calls of the program send the same data, so every
  // output is still right, and only the virtual CANN's checks can notice.
  shell("sed -i '/peer.channel, done/d' op/op_kernel_aicpu/kernel.cc");
  ASSERT_NO_FATAL_FAILURE(install());
  const Ran hasty = run_on(two);
  EXPECT_EQ(hasty.status, 1);
  EXPECT_THAT(hasty.err, testing::AnyOf(HasSubstr("race"), HasSubstr("lost signal")));
}

}  // namespace
}  // namespace plait::cli
