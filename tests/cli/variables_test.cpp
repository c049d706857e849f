// The vendor's variables, as each command takes them from its environment.
#include <gmock/gmock.h>

#include "cli/run_plait.hpp"

namespace plait::cli {
namespace {

class VendorVariables : public RunsPlait {
 protected:
  void SetUp() override {
    RunsPlait::SetUp();
    write("hccs.yaml", "{product: atlas-800t-a3, servers: [2, 2]}");
    write("roce.yaml", "{product: atlas-800t-a3, servers: [2, 2], servers_per_pod: 1}");
  }

  /// The command reads cluster.yaml, so that its output does not differ by the file's name.
  void expect_roce_under_the_variable(const std::string& command) const {
    const auto output = [&](const std::string& topology, const std::string& setting) {
      const Ran ran = shell("cp " + topology + " cluster.yaml; " + setting + " plait " + command +
                            " -t cluster.yaml");
      EXPECT_EQ(ran.status, 0) << ran.err;
      return ran.out;
    };
    const std::string over_roce = output("roce.yaml", "");
    EXPECT_EQ(output("hccs.yaml", "HCCL_INTER_HCCS_DISABLE=TRUE"), over_roce);
    EXPECT_NE(output("hccs.yaml", "HCCL_INTER_HCCS_DISABLE=FALSE"), over_roce);
  }
};

TEST_F(VendorVariables, ChooseTheLinksOfAPrediction) {
  expect_roce_under_the_variable("predict --op alltoall --bytes 8MiB --algo stock,auto");
}

TEST_F(VendorVariables, ThatChangeTheVendorsAlgorithmsWithholdValidation) {
  const std::string command =
      " plait predict -t ascend-950 --op allreduce --bytes 256MiB --algo stock --format json";
  EXPECT_EQ(shell(command).json()["results"][0]["validated"], true);
  EXPECT_EQ(shell("HCCL_USE_NEW_SELECTOR=1" + command).json()["results"][0]["validated"], false);
}

TEST_F(VendorVariables, ChooseTheLinksOfATuningTable) {
  expect_roce_under_the_variable("tune --op allreduce --bytes 8MiB");
}

TEST_F(VendorVariables, ChooseTheLinksOfAReplay) {
  write("step.yaml", "{ranks: 4, steps: [{op: allreduce, bytes: 8MiB}]}");
  expect_roce_under_the_variable("replay step.yaml");
}

TEST_F(VendorVariables, DrawOneWarningForAWholeSweep) {
  const Ran ran = shell(
      "HCCL_RDMA_QPS_PER_CONNECTION=4 plait predict -t roce.yaml --op allreduce --bytes 1MiB:4MiB "
      "--algo stock,ring --format csv");
  EXPECT_EQ(ran.status, 0);
  const std::size_t first = ran.err.find("HCCL_RDMA_QPS_PER_CONNECTION");
  ASSERT_NE(first, std::string::npos);
  EXPECT_EQ(ran.err.rfind("HCCL_RDMA_QPS_PER_CONNECTION"), first);
}

TEST_F(VendorVariables, SetTheQueuePairsAsTheTopologyWould) {
  const std::string network =
      "{product: atlas-800t-a2, servers: 2, network: {planes: 2, routing: ecmp";
  write("one.yaml", network + "}}");
  write("two.yaml", network + ", queue_pairs: 2}}");
  const auto time = [&](const std::string& variables, const std::string& topology) {
    const Ran ran =
        shell(variables + " plait predict --op sendrecv --bytes 4MiB --format json -t " + topology);
    EXPECT_EQ(ran.err, "");
    return ran.json().at("results").at(0).at("time_us").get<double>();
  };
  EXPECT_LT(time("", "two.yaml"), 0.8 * time("", "one.yaml"));
  EXPECT_EQ(time("HCCL_RDMA_QPS_PER_CONNECTION=2", "one.yaml"), time("", "two.yaml"));
  EXPECT_EQ(time("HCCL_MULTI_QP_THRESHOLD=8192", "two.yaml"), time("", "one.yaml"));
}

TEST_F(VendorVariables, AValueThatHcclRefusesStillGivesAPrediction) {
  const Ran ran =
      shell("HCCL_INTER_HCCS_DISABLE=1 plait predict -t hccs.yaml --op allreduce --bytes 1MiB");
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.err, testing::HasSubstr("HCCL would refuse to start: HCCL_INTER_HCCS_DISABLE"));
}

TEST_F(VendorVariables, AListOfExecutorsLeavesADeployedCallToTheVendor) {
  const Ran ran = shell(
      "HCCL_ALGO='sole{nhr}' plait predict -t ascend-950 --op allreduce --bytes 1MiB --algo "
      "deployed --prefer ring --format json");
  EXPECT_EQ(ran.json()["results"][0]["library"], "vendor");
}

TEST_F(VendorVariables, AFlagOverridesItsVariableInWarningsToo) {
  const std::string call =
      "HCCL_ALGO='sole{nhr}' plait predict -t ascend-950 --op allreduce --bytes 1MiB --algo stock";
  const Ran warned = shell(call);
  EXPECT_EQ(warned.status, 0);
  EXPECT_THAT(warned.err, testing::HasSubstr("HCCL_ALGO='sole{nhr}'"));
  EXPECT_THAT(shell(call + " --hccl-algo level1:NHR").err,
              testing::Not(testing::HasSubstr("HCCL_ALGO")));
}

}  // namespace
}  // namespace plait::cli
