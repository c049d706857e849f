#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "backend_sim/scenarios.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// A ring AllGather of 1 MB shares on four ranks with no latency, which takes 120 us when healthy.
Job ring_with(std::string_view faults) {
  const Cluster cluster = parse_cluster(
      fmt::format("product: ideal\nservers: 4\nnetwork: {{latency: 0us}}\nfaults: [{}]", faults));
  return job_of(Team(cluster), {Op::allgather, 250'000}, "ring");
}

TEST(Faults, SlowPartsAndLateRanksCostWhatClosedFormsSay) {
  const Outcome slow = run(ring_with("{nic: 2, bandwidth_factor: 0.25}"));
  EXPECT_NEAR(slow.time, 480e-6, 1e-12);
  EXPECT_THAT(slow.bottleneck, testing::StartsWith("nic 2"));
  EXPECT_NEAR(run(ring_with("{npu: 3, late_by: 500us}")).time, 620e-6, 1e-12);
  EXPECT_NEAR(run(ring_with("{nic: 1, down_at: 121us}")).time, 120e-6, 1e-12);
}

TEST(Faults, ADeadPartIsNamedWithTheRanksThatItStops) {
  for (const std::string part : {"nic", "npu"}) {
    EXPECT_THAT([&] { run(ring_with("{" + part + ": 1, down_at: 10us}")); },
                testing::ThrowsMessage<JobFailure>(
                    testing::AllOf(testing::StartsWith(part + " 1 went down at 10.000 us"),
                                   testing::EndsWith("ranks affected: 0-3"))));
  }
}

TEST(Faults, AThousandRandomScenariosEndInRightDataOrANamedError) {
  int failed = 0;
  constexpr int cases = 1000;
  for (int seed = 0; seed < cases; ++seed) {
    Dice dice(seed);
    Scenario scenario = random_scenario(dice, 12, 4096);
    add_faults(dice, scenario, run(scenario.job()).time + 1e-9);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.text));
    Job job = scenario.job();
    const Data data(job, scenario.collective);
    try {
      run(job);
      ASSERT_EQ(data.mismatch(), std::nullopt);
    } catch (const JobFailure& failure) {
      const std::string_view message = failure.what();
      ASSERT_TRUE(std::ranges::any_of(scenario.cluster.faults(), [&](const Fault& fault) {
        return fault.down_at != never && message.starts_with(describe(fault) + " went down");
      })) << message;
      ++failed;
    }
  }
  EXPECT_GT(failed, cases / 5);
  EXPECT_LT(failed, cases * 4 / 5);
}

}  // namespace
}  // namespace plait::sim
