// Jobs that are too large for their effort, which a small effort brings about at a small size.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "backend_sim/scenarios.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/progress.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

Job job_on(const std::string& topology, const Collective& collective, const char* algorithm,
           Seconds effort) {
  Job job = job_of(Team(parse_cluster(topology)), collective, algorithm);
  job.effort = effort;
  return job;
}

// In each of its 2(N-1) steps, every rank's block passes the slow NIC.
TEST(Lockstep, ARingGoesAtThePaceOfItsSlowestLink) {
  const Outcome outcome =
      run(job_on("{product: ideal, servers: 128, network: {latency: 0}, faults: [{nic: 77, "
                 "bandwidth_factor: 0.25}]}",
                 {Op::allreduce, Count{128} * 62'500}, "ring", 0));
  EXPECT_TRUE(outcome.is_approximate());
  EXPECT_NEAR(outcome.time, 2 * 127 * 250'000 / (25e9 / 4), 1e-9);
  EXPECT_EQ(outcome.bottleneck, "nic 77 out");
  EXPECT_LT(outcome.tasks, 2000);
}

struct RoughCase {
  const char* name;
  const char* network;
  const char* faults;
  Op op;
  const char* algorithm;
};

class RoughJobs : public testing::TestWithParam<RoughCase> {};

// These are the factors by which results widen their range.
TEST_P(RoughJobs, AreWithinTheStatedErrorOnAFractionOfTheTasks) {
  const RoughCase& rough = GetParam();
  const std::string topology = fmt::format(
      "{{product: atlas-800t-a2, servers: 24, network: {{servers_per_leaf: 2, {}}}, faults: [{}]}}",
      rough.network, rough.faults);
  const Count count = has_shares(rough.op) || rough.op == Op::alltoall ? 16 * KiB : 192 * 16 * KiB;
  const Outcome exact = run(job_on(topology, {rough.op, count}, rough.algorithm, never));
  const Outcome quick = run(job_on(topology, {rough.op, count}, rough.algorithm, 0));
  EXPECT_FALSE(exact.in_lockstep);
  EXPECT_TRUE(quick.in_lockstep);
  EXPECT_LT(quick.time / exact.time, topology.find("ecmp") != std::string::npos ? 1.5 : 1.15);
  EXPECT_GT(quick.time / exact.time, 1 / 1.06);
  EXPECT_LT(quick.tasks * 3, exact.tasks);
}

INSTANTIATE_TEST_SUITE_P(
    Cases, RoughJobs,
    testing::Values(
        RoughCase{"SlowNic", "", "{nic: 9, bandwidth_factor: 0.5}", Op::allreduce, "mesh+nhr"},
        RoughCase{"SlowMeshLink", "", "{link: [8, 9], bandwidth_factor: 0.2}", Op::allgather,
                  "mesh+rhd"},
        RoughCase{"LateNpu", "", "{npu: 30, late_by: 1ms}", Op::reduce_scatter, "mesh+radix"},
        RoughCase{"Broadcast", "oversubscription: 2", "", Op::broadcast, "mesh+radix"},
        RoughCase{"Relay", "oversubscription: 2", "", Op::broadcast, "relay"},
        RoughCase{"Hashed", "routing: ecmp, queue_pairs: 2, queue_pair_threshold: 64KiB", "",
                  Op::alltoall, "railed"},
        RoughCase{"DeadUplinks", "leaves_per_block: 4, core_oversubscription: 2, hop_latency: 1us",
                  "{uplink: [0, 0], down_at: 0}, {spine: 17, down_at: 0}, "
                  "{nic: 99, bandwidth_factor: 0.8}",
                  Op::allreduce, "hierarchical"},
        RoughCase{"UplinkDiesMidway", "oversubscription: 8", "{uplink: [3, 1], down_at: 200us}",
                  Op::allreduce, "mesh+rhd"}),
    [](const auto& instance) { return instance.param.name; });

TEST(Lockstep, AResultIsExactOrSaysThatItIsNot) {
  int approximate = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Dice dice(seed);
    Scenario scenario = random_scenario(dice, 128, MiB, {.large_network = true});
    while (scenario.members.size() < 64 || scenario.cluster.leaves() == 1 ||
           host_usage_of(scenario.job()).tasks > 1e5) {
      scenario = random_scenario(dice, 128, MiB, {.large_network = true});
    }
    if (dice.one_in(2)) add_faults(dice, scenario, 0);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.text));
    Job job = scenario.job();
    job.effort = 0;
    const Outcome quick = run(job);
    job.on_task = [](const TaskEvent&) {};
    const Outcome full = run(job);
    approximate += quick.in_lockstep ? 1 : 0;
    if (!quick.in_lockstep) {
      ASSERT_NEAR(quick.time, full.time, full.time * 1e-3);
    } else if (!has_root(scenario.collective.op)) {
      // Each class runs its first rank's tasks, so the bytes on a wire are right only roughly.
      const auto busiest = [](const Outcome& outcome) {
        return std::ranges::max(outcome.wire_busy, {}, &WireTime::busy).busy;
      };
      ASSERT_GE(quick.time, 0.8 * busiest(full));
    }
  }
  EXPECT_GT(approximate, 10);
}

// A fault leaves the other rails alike, so they are still simulated as one, and exactly.
TEST(Symmetry, SurvivesAFaultThatDoesNotBreakIt) {
  Job job = job_on(
      "{product: ideal, npus_per_server: 16, servers: 32, mesh: {bandwidth: 1TB/s}, "
      "faults: [{server: 3, bandwidth_factor: 0.5}]}",
      {Op::allreduce, Count{512} * 1024}, "mesh+mesh", never);
  const Outcome quick = run(job);
  job.on_task = [](const TaskEvent&) {};
  const Outcome full = run(job);
  EXPECT_FALSE(quick.is_approximate());
  EXPECT_NEAR(quick.time, full.time, full.time * 1e-9);
  EXPECT_LE(quick.tasks * 8, full.tasks);
}

TEST(Lockstep, GivesWayWhereRanksMustTakeTurns) {
  const std::string chain = "{product: ideal, servers: 128}";
  const Outcome quick = run(job_on(chain, {Op::broadcast, 64 * KiB}, "ring", 0));
  const Outcome exact = run(job_on(chain, {Op::broadcast, 64 * KiB}, "ring", never));
  EXPECT_NEAR(quick.time, exact.time, exact.time * (quick.in_lockstep ? 0.15 : 1e-9));
}

TEST(Lockstep, NamesAPartThatIsDownAndEveryRankThatItStops) {
  const Job job = job_on("{product: ideal, servers: 128, faults: [{nic: 77, down_at: 20us}]}",
                         {Op::allreduce, MiB}, "rhd", 0);
  EXPECT_THAT([&] { run(job); }, testing::ThrowsMessage<JobFailure>(testing::ContainsRegex(
                                     "nic 77 went down .* rank (77|.* 77).*affected: 0-127")));
}

TEST(Progress, GrowsWithTheTasksOfAJob) {
  Job job = job_on("{product: ideal, servers: 16}", {Op::allreduce, MiB}, "ring", never);
  std::atomic<double> fraction = 0;
  const ProgressObserver observer(fraction);
  std::vector<double> seen;
  job.on_task = [&](const TaskEvent&) { seen.push_back(fraction); };
  run(job);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_NEAR(seen[seen.size() / 2], 0.55, 0.05);
  EXPECT_GT(seen.back(), 0.95);
}

}  // namespace
}  // namespace plait::sim
