#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "backend_sim/job/work_model.hpp"
#include "backend_sim/scenarios.hpp"
#include "backend_sim/shortcuts/signature_inference.hpp"
#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

TEST(Shortcuts, AgreeWithExactOverRandomTopologiesSubgroupsAndAlgorithms) {
  int shortened = 0;
  constexpr int cases = 520;
  for (int seed = 0; seed < cases; ++seed) {
    Dice dice(seed);
    Scenario scenario =
        random_scenario(dice, seed % 8 == 0 ? 32 : 16, 4 * MiB, {.large_network = seed >= 400});
    if (dice.one_in(6)) add_faults(dice, scenario, 0);
    Job job = scenario.job();
    job.iterations = dice.one_in(4) ? 8 : 1;
    const Outcome quick = run(job);
    job.exact = true;
    const Outcome exact = run(job);
    SCOPED_TRACE(fmt::format("seed {}: {}", seed, scenario.text));
    ASSERT_NEAR(quick.time, exact.time, exact.time * 1e-4);
    ASSERT_EQ(quick.bottleneck, exact.bottleneck);
    ASSERT_EQ(quick.wire_busy.size(), exact.wire_busy.size());
    for (const auto [wire, busy] : exact.wire_busy)
      ASSERT_NEAR(busy_time(quick, wire), busy, busy * 1e-9);
    shortened += quick.tasks < exact.tasks ? 1 : 0;
  }
  // Otherwise the comparison would say nothing of the shortcuts.
  EXPECT_GT(shortened, cases / 4);
}

TEST(Shortcuts, GiveTheVeryTimeOfARunWithData) {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    const Scenario scenario = random_scenario(dice, 16, 16 * KiB);
    Job job = scenario.job();
    job.iterations = dice.one_in(4) ? 8 : 1;
    const Seconds timing_only = run(job).time;
    const Data data(job, scenario.collective);
    ASSERT_EQ(run(job).time, timing_only) << "seed " << seed << ": " << scenario.text;
  }
}

TEST(Shortcuts, ReduceRanksAndSkipPeriodsWhereTheyCanAndChangeNoBit) {
  struct Case {
    const char* topology;
    Op op;
    const char* algorithm;
    int iterations;
    /// Exact simulates at least this many times as many tasks.
    std::uint64_t saving;
  };
  for (const Case& test : {
           Case{"{product: ideal, servers: 64}", Op::allreduce, "ring", 1, 64 * 4},
           Case{"{product: ideal, servers: 64}", Op::alltoall, "pairwise", 1, 64},
           Case{
               "{product: ideal, servers: 32, network: {servers_per_leaf: 4, oversubscription: 4}}",
               Op::alltoall, "pairwise", 1, 8},
           Case{"{product: atlas-800t-a2, servers: 8}", Op::allreduce, "hierarchical", 1, 8},
           Case{"{product: ideal, npus_per_server: 2, servers: 128}", Op::alltoall, "pipeline", 1,
                128},
           // How soon calls settle into a period depends on these costs, so they are fixed here.
           Case{"{product: atlas-800t-a2, servers: [3, 2], engines: {plait: host_ts, host_ts: "
                "{launch: 10us, signal: 1us}}}",
                Op::allreduce, "ring", 200, 10},
           Case{"{product: atlas-800t-a2, faults: [{link: [0, 1], bandwidth_factor: 0.5}]}",
                Op::allgather, "mesh", 200, 10},
       }) {
    Job job = job_of(Team(parse_cluster(test.topology)), {test.op, MiB}, test.algorithm);
    job.iterations = test.iterations;
    const Outcome quick = run(job);
    job.on_task = [](const TaskEvent&) {};
    const Outcome full = run(job);
    EXPECT_EQ(quick.time, full.time) << test.topology;
    EXPECT_LE(quick.tasks * test.saving, full.tasks) << test.topology;
  }
}

TEST(Ports, HoldAnyPeersAsAListWould) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Rank> peers(2 + trial % 61);
    std::iota(peers.begin(), peers.end(), 0);
    std::ranges::shuffle(peers, random);
    const Rank absent = peers.back();
    peers.pop_back();
    Ports ports;
    for (const Rank peer : peers) ports.add(peer);
    if (trial % 2 == 0) ports.add_index();

    std::vector<Rank> visited;
    ports.for_each([&](int port, Rank peer) {
      EXPECT_EQ(ports.at(port), peer);
      EXPECT_EQ(ports.find(peer), port);
      visited.push_back(peer);
    });
    EXPECT_EQ(visited, peers);
    EXPECT_EQ(ports.find(absent), -1);
  }
}

TEST(Ports, TwoSeriesThatTakeTurnsMakeOneStretch) {
  Ports ports;
  for (int distance = 8; distance < 1000; distance += 8) {
    ports.add(1000 + distance);
    ports.add(1000 - distance);
  }
  EXPECT_EQ(ports.stretches(), 1);
}

TEST(Shortcuts, WhatIsInferredIsWhatEveryRankRecords) {
  int inferred = 0;
  for (const char* topology :
       {"{product: ideal, npus_per_server: 2, servers: 32}", "{product: ideal, servers: 27}",
        "{product: ideal, servers: 80}", "{product: ideal, npus_per_server: 3, servers: 20}",
        "{product: atlas-800t-a3, npus_per_server: 2, servers: 24, servers_per_pod: 4}"}) {
    const Team team(parse_cluster(topology));
    ScheduleCompiler compile(team.size(), false);
    for (const Algorithm& algorithm : builtin_algorithms()) {
      for (const Op op : {Op::allreduce, Op::allgather, Op::reduce_scatter, Op::alltoall}) {
        for (const Count count : {Count{1000}, Count{1024} * team.size()}) {
          const Calls calls({op, count}, team.size());
          if (algorithm.obstacle(team, calls(0))) continue;
          const auto signature_for = [&](Rank rank) {
            return signature_of(compile(record(algorithm, team, rank, calls(rank))), team.size());
          };
          const auto signatures = infer_signatures(team.cluster(), team.members(), signature_for);
          if (!signatures || !signatures->have_exact_tasks) continue;
          ++inferred;
          for (Rank rank = 0; rank < team.size(); ++rank) {
            ASSERT_TRUE(signatures->signatures[rank] == signature_for(rank))
                << algorithm.name << " " << name(op) << " of " << count << " on " << topology;
          }
        }
      }
    }
  }
  EXPECT_GT(inferred, 30);
}

TEST(Shortcuts, PeersThatDifferInOneDigitAreInferred) {
  const Team team(parse_cluster("{product: ideal, servers: 200}"));
  const Calls calls({Op::allgather, 1024}, team.size());
  ScheduleCompiler compile(team.size(), false);
  EXPECT_TRUE(infer_signatures(team.cluster(), team.members(), [&](Rank rank) {
    return signature_of(compile(record(algorithm_named("radix"), team, rank, calls(rank))),
                        team.size());
  }));
}

TEST(Shortcuts, ALargeUniformJobRecordsFewRanksAndTakesAsLongAsWithAll) {
  const Team team(parse_cluster("{product: atlas-800t-a2, servers: 256}"));
  Job job = job_of(team, {Op::allreduce, 16 * MiB}, "hierarchical");
  const Seconds by_comparison = run(job).time;
  int recorded = 0;
  job.schedule = [&, record_rank = job.schedule](Rank rank) {
    ++recorded;
    return record_rank(rank);
  };
  job.uniform = true;
  EXPECT_EQ(run(job).time, by_comparison);
  EXPECT_LT(recorded, 100);
}

TEST(HostUsage, CountsTasksAndKnowsWhatTurnsShortcutsOff) {
  const auto ring_on = [](int servers) {
    return job_of(Team(Cluster(builtin_product("ideal"), servers)), {Op::allreduce, 16 * MiB},
                  "ring");
  };
  Job small = ring_on(16);
  small.exact = true;
  small.iterations = 3;
  EXPECT_EQ(host_usage_of(small).tasks, run(small).tasks);
  EXPECT_GT(host_usage_of(small, Extent::with_data).memory, 16 * (64 * MiB));

  Job large = ring_on(16384);
  const Seconds reduced = host_usage_of(large).processor;
  large.exact = true;
  EXPECT_GT(host_usage_of(large).processor, 100 * reduced);
}

TEST(HostUsage, KnowsThatARingUnderEcmpSkipsItsSteps) {
  const Team team(parse_cluster(
      "{product: atlas-800t-a2, servers: 32, network: {servers_per_leaf: 4, routing: ecmp}}"));
  const Job job = job_of(team, {Op::allreduce, 16 * MiB}, "ring");
  const Outcome outcome = run(job);
  const double ratio = host_usage_of(job).processor / time_spent(outcome.tasks, outcome.sharing);
  EXPECT_GT(ratio, 1.0 / 3);
  EXPECT_LT(ratio, 3);
}

TEST(HostUsage, CountsEveryCallIfAPartWillGoDown) {
  const auto growth = [](const char* effect) {
    const Team team(parse_cluster(
        fmt::format("{{product: atlas-800t-a2, faults: [{{link: [0, 1], {}}}]}}", effect)));
    Job job = job_of(team, {Op::allreduce, MiB}, "ring");
    job.iterations = 1000;
    const Seconds fewer = host_usage_of(job).processor;
    job.iterations *= 100;
    return host_usage_of(job).processor / fewer;
  };
  EXPECT_DOUBLE_EQ(growth("bandwidth_factor: 0.5"), 1);
  EXPECT_NEAR(growth("down_at: 1000s"), 100, 5);
}

}  // namespace
}  // namespace plait::sim
