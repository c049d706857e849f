// Groups that run at once and are too many for their effort.
#include <gmock/gmock.h>

#include "core/topology/load.hpp"
#include "replay/replay.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"
#include "service/groups.hpp"
#include "service/placement.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

constexpr const char* two_to_one =
    "{product: atlas-800t-a2, servers: 16, network: {servers_per_leaf: 2, oversubscription: 2}";

StepTimes step_within(Seconds effort, const std::string& topology) {
  const std::string model =
      "{model: {layers: 4, hidden: 4096, ffn: 11008, dtype: bf16}, batch: {sequence: 2048, "
      "microbatch: 1, microbatches: 2}, parallel: {tensor: 8, pipeline: 2, data: 8}, tflops: 180}";
  return play(step_in(model), topology, {.effort = effort});
}

TEST(GroupsInLockstep, GiveAStepNearlyItsExactTimeAndSaySo) {
  for (const char* faults : {"}", ", faults: [{nic: 9, bandwidth_factor: 0.25}]}"}) {
    const StepTimes exact = step_within(never, two_to_one + std::string(faults));
    const StepTimes quick = step_within(0, two_to_one + std::string(faults));
    EXPECT_FALSE(exact.approximate);
    EXPECT_TRUE(quick.approximate);
    EXPECT_NEAR(quick.step / exact.step, 1, 0.1) << faults;
    EXPECT_LE(quick.confidence.low, exact.step);
    EXPECT_GE(quick.confidence.high, exact.step);
  }
}

// Each of the 4 servers of a leaf is in another ring, and all cross uplinks as fast as one NIC.
TEST(GroupsInLockstep, ContendAsTheyDoApart) {
  const Cluster cluster = parse_cluster(
      "{product: ideal, servers: 64, network: {latency: 0, servers_per_leaf: 4, oversubscription: "
      "4}}");
  const Predictor predictor(cluster, {.effort = 0}, parse_groups("strided:4", 64));
  const PlanResult result =
      simulate(predictor.plan(Collectives(4, {Op::allgather, 250'000}), "ring"));
  EXPECT_TRUE(result.last.approximate);
  EXPECT_THAT(result.times, testing::Each(testing::DoubleNear(4 * 15 * 1e6 / 25e9, 1e-9)));
}

TEST(GroupsInLockstep, AFaultSlowsOnlyTheGroupThatItTouches) {
  const Cluster cluster = parse_cluster(
      "{product: ideal, servers: 64, network: {latency: 0}, faults: [{server: 21, "
      "bandwidth_factor: 0.1}]}");
  const Predictor predictor(cluster, {.effort = 0}, parse_groups("consecutive:4", 64));
  const PlanResult result =
      simulate(predictor.plan(Collectives(16, {Op::allgather, 250'000}), "ring"));
  EXPECT_EQ(result.last_group, 5);
  EXPECT_NEAR(result.times[5], 10 * 3 * 1e6 / 25e9, 1e-9);
  EXPECT_NEAR(result.times[6], 3 * 1e6 / 25e9, 1e-9);
}

TEST(PlacementKey, IsEqualWhereGroupsShareTheSameHardware) {
  const Cluster cluster = parse_cluster(two_to_one + std::string("}"));
  const auto key = [&](const std::vector<Rank>& ranks) { return placement_of(cluster, ranks); };
  EXPECT_EQ(key({0, 8, 16}), key({35, 43, 51}));
  EXPECT_NE(key({0, 8, 16}), key({8, 16, 24}));
  EXPECT_NE(key({0, 8, 16}), key({8, 0, 16}));
  EXPECT_NE(key({0, 1}), key({0, 8}));
}

}  // namespace
}  // namespace plait::replay
