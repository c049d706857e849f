#include "backend_sim/network/deferred_updates.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <set>
#include <tuple>

#include "backend_sim/network/max_min_network.hpp"
#include "backend_sim/scenarios.hpp"
#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// With this budget, jobs that are small enough for a test defer updates as large ones do.
constexpr std::int64_t little = 1 << 14;

Team hashed_team(int servers, int seed, std::string_view faults = "") {
  const Cluster cluster =
      parse_cluster(fmt::format("{{product: atlas-800t-a2, servers: {}, faults: [{}], network: "
                                "{{servers_per_leaf: 2, routing: ecmp, seed: {}}}}}",
                                servers, faults, seed));
  return Team(cluster, {}, {.engine = Engine::aicpu});
}

Outcome run_with(const Job& job, MachineOptions options) {
  Simulation simulation(job.team.cluster(), std::move(options));
  simulation.start(job);
  simulation.run();
  return simulation.outcome();
}

/// When each rank's transfers end, earliest first.
std::vector<Seconds> ends_of_transfers(Job job, MachineOptions options, Outcome& outcome) {
  std::set<std::tuple<Rank, Seconds, Tag>> ends;
  job.on_task = [&](const TaskEvent& event) {
    if (moves_data(event.task.verb)) ends.emplace(event.rank, event.times.end, event.id);
  };
  outcome = run_with(job, std::move(options));
  std::vector<Seconds> times;
  times.reserve(ends.size());
  for (const auto& [rank, end, id] : ends) times.push_back(end);
  return times;
}

TEST(DeferredUpdates, AgreesWithExactOverRandomHashesFaultsAndOperators) {
  for (int seed = 0; seed < 6; ++seed) {
    Dice dice(seed);
    const auto* faults = dice.pick({"", "{npu: 3, late_by: 200us}"});
    const Op op = dice.pick({Op::allgather, Op::reduce_scatter});
    const Count count = dice.pick({100 * KiB, 128 * KiB, 200 * KiB});
    const Job job = job_of(hashed_team(6, seed, faults), {op, count}, "mesh");
    Outcome quick;
    Outcome exact;
    const std::vector<Seconds> ends = ends_of_transfers(job, {.solve_budget = little}, quick);
    const std::vector<Seconds> exact_ends = ends_of_transfers(job, {.exact = true}, exact);
    SCOPED_TRACE(fmt::format("seed {}", seed));
    ASSERT_EQ(ends.size(), exact_ends.size());
    Seconds errors = 0;
    for (std::size_t i = 0; i < ends.size(); ++i) errors += std::abs(ends[i] - exact_ends[i]);
    EXPECT_LT(errors / static_cast<double>(ends.size()), exact.time * 1e-4);
    EXPECT_NEAR(quick.time, exact.time, exact.time * 1e-4);
    EXPECT_EQ(quick.bottleneck, exact.bottleneck);
    EXPECT_GT(quick.sharing.deferrals, 0) << "the comparison says nothing of deferred updates";
  }
}

TEST(DeferredUpdates, SolvesEachFlowNoMoreOftenWhenThereAreMore) {
  const auto solved_for_each = [](int servers) {
    const Job job = job_of(hashed_team(servers, 1), {Op::allgather, 256 * KiB}, "mesh");
    const Outcome outcome = run_with(job, {.solve_budget = little});
    return static_cast<double>(outcome.sharing.flows_solved) / static_cast<double>(outcome.tasks);
  };
  EXPECT_LT(solved_for_each(12), solved_for_each(6));
}

TEST(DeferredUpdates, MovesTheRightDataInTheSameTime) {
  const Collective collective{Op::allgather, 32 * KiB};
  Job job = job_of(hashed_team(6, 1), collective, "mesh");
  const Outcome timing_only = run_with(job, {.solve_budget = little});
  ASSERT_GT(timing_only.sharing.deferrals, 0);
  const Data data(job, collective);
  EXPECT_EQ(run_with(job, {.strict = true, .solve_budget = little}).time, timing_only.time);
  EXPECT_EQ(data.mismatch(), std::nullopt);
}

TEST(DeferredUpdates, TakesTheVerySameTimeWheneverItRunsAndWhateverRanBefore) {
  const Team team = hashed_team(6, 1);
  const Job job = job_of(team, {Op::allgather, 64 * KiB}, "mesh");
  const Outcome first = run_with(job, {.solve_budget = little});
  ASSERT_GT(first.sharing.deferrals, 0);

  Simulation simulation(team.cluster(), {.solve_budget = little});
  simulation.start(job_of(team, {Op::alltoall, KiB}, "mesh"));
  simulation.run();
  const Seconds began = simulation.now();
  simulation.start(job);
  simulation.run();
  EXPECT_EQ(simulation.now() - began, first.time);
}

TEST(DeferredUpdates, LeavesAFewContendingFlowsExactBesideManyThatAreNot) {
  constexpr int idle = 20'000;
  constexpr int contending = 200;
  MaxMinNetwork sharing(std::vector<double>{1e9}, false, little);
  for (int flow = 0; flow < idle; ++flow) sharing.start({}, 1e9, 1e12, flow);
  const std::vector<Use> shared{{0}};
  for (int flow = 0; flow < contending; ++flow) {
    sharing.start(shared, 1e9, 1e9, idle + flow);
    sharing.share(flow * 1e-6);
  }
  EXPECT_EQ(sharing.effort().deferrals, 0);
}

TEST(DeferredUpdates, LetsAPartGoDownAtItsTime) {
  const Team team = hashed_team(6, 1, "{nic: 5, down_at: 8ms}");
  Simulation simulation(team.cluster(), {.solve_budget = little});
  simulation.start(job_of(team, {Op::allgather, MiB}, "mesh"));
  EXPECT_THAT([&] { simulation.run(); },
              testing::ThrowsMessage<JobFailure>(testing::HasSubstr("went down at 8000.000 us")));
  EXPECT_GT(simulation.outcome().sharing.deferrals, 0);
}

TEST(HostUsage, KnowsThatExactSharingOutOfStepGrowsFasterThanTheFlows) {
  const auto growth = [](bool exact) {
    const auto on = [&](int servers) {
      Job job = job_of(hashed_team(servers, 1), {Op::alltoall, 64 * KiB}, "direct");
      job.exact = exact;
      job.effort = never;
      return host_usage_of(job).processor;
    };
    return on(256) / on(64);
  };
  // Four times the ranks make sixteen times the flows, and four times as many at once.
  EXPECT_NEAR(growth(false), 16, 3);
  EXPECT_NEAR(growth(true), 64, 12);
}

TEST(HostUsage, KnowsThatTheReferenceTakesNoShortcuts) {
  Job job = job_of(Team(Cluster(builtin_product("ideal"), 256)), {Op::allreduce, 16 * MiB}, "ring");
  job.exact = true;
  const Seconds exact = host_usage_of(job).processor;
  job.exact = false;
  job.simulator = Simulator::simgrid;
  EXPECT_GT(host_usage_of(job).processor, exact);
}

TEST(HostUsage, KnowsThatANarrowSpinePutsFlowsOutOfStep) {
  const auto with = [](int oversubscription) {
    const Cluster cluster =
        parse_cluster(fmt::format("{{product: atlas-800t-a2, servers: 32, network: "
                                  "{{servers_per_leaf: 4, oversubscription: {}}}}}",
                                  oversubscription));
    Job job = job_of(Team(cluster, {}, {.engine = Engine::aicpu}), {Op::alltoall, MiB}, "direct");
    job.exact = true;
    return host_usage_of(job).processor;
  };
  EXPECT_GT(with(2), 10 * with(1));
}

}  // namespace
}  // namespace plait::sim
