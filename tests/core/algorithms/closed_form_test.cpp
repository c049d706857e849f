// Times on `ideal` without latency, against the formulas of HCCL's user guide.
#include <gtest/gtest.h>

#include <cmath>

#include "core/algorithms/trials.hpp"
#include "core/fabric/call.hpp"

namespace plait::trials {
namespace {

constexpr double mesh_rate = 20e9;
constexpr double nic_rate = 25e9;
// Divisible by every rank count below.
constexpr Count elements = Count{840} * 16384;
constexpr double buffer = 4.0 * elements;

Team without_latency(int servers, int npus, const std::string& network = "") {
  return team_of("{product: ideal, servers: " + std::to_string(servers) +
                 ", npus_per_server: " + std::to_string(npus) +
                 ", mesh: {latency: 0}, network: {latency: 0" + network + "}}");
}

void expect_time(const char* algorithm, const Team& team, Op op, Seconds expected) {
  const bool whole =
      op == Op::allreduce || op == Op::broadcast || op == Op::reduce || op == Op::sendrecv;
  const Collective collective{op, whole ? elements : elements / team.size()};
  EXPECT_NEAR(simulated_time(algorithm_named(algorithm), team, collective), expected,
              expected * 1e-3)
      << algorithm << ' ' << name(op) << " on " << team.size();
}

TEST(ClosedForms, OnAFlatNetwork) {
  for (const int p : {2, 3, 7, 8, 12}) {
    const Team team = without_latency(p, 1);
    const Seconds whole = buffer / nic_rate;
    const Seconds all_but_mine = whole * (p - 1) / p;
    for (const char* algorithm : {"ring", "mesh", "nhr", "nb", "bruck", "radix", "double-ring"}) {
      expect_time(algorithm, team, Op::allreduce, 2 * all_but_mine);
      expect_time(algorithm, team, Op::allgather, all_but_mine);
      expect_time(algorithm, team, Op::reduce_scatter, all_but_mine);
    }
    expect_time("ring", team, Op::scatter, all_but_mine);
    expect_time("ring", team, Op::broadcast, (p - 1) * whole);
    expect_time("ring", team, Op::reduce, (p - 1) * whole);
    expect_time("rhd", team, Op::broadcast, std::ceil(std::log2(p)) * whole);
    expect_time("pairwise", team, Op::alltoall, all_but_mine);
    expect_time("pairwise", team, Op::sendrecv, whole);
  }
}

TEST(ClosedForms, HalvingAndDoubling) {
  const Seconds whole = buffer / nic_rate;
  expect_time("rhd", without_latency(8, 1), Op::allreduce, 2 * whole * 7 / 8);
  expect_time("doubling", without_latency(8, 1), Op::allreduce, 3 * whole);
}

TEST(ClosedForms, OnOneMesh) {
  for (const int p : {2, 5, 8}) {
    const Team team = without_latency(1, p);
    const Seconds share = buffer / p / mesh_rate;
    for (const Op op : {Op::allgather, Op::reduce_scatter, Op::scatter, Op::alltoall}) {
      expect_time("mesh", team, op, share);
    }
    for (const Op op : {Op::allreduce, Op::broadcast, Op::reduce}) {
      expect_time("mesh", team, op, 2 * share);
    }
    expect_time("ring", team, Op::allreduce, 2 * (p - 1) * share);
    expect_time("pairwise", team, Op::alltoall, (p - 1) * share);
    expect_time("star", team, Op::broadcast, p * share);
    expect_time("one-shot", team, Op::allreduce, p * share);
  }
}

TEST(ClosedForms, OnTwoLevels) {
  const Team team = without_latency(4, 8);
  const Seconds in_server = buffer / 8 / mesh_rate;
  const Seconds across = buffer / 8 * 3 / 4 / nic_rate;
  expect_time("hierarchical", team, Op::allreduce, 2 * (in_server + across));
  expect_time("hierarchical", team, Op::allgather, in_server + across);
  expect_time("mesh+nhr-wide", team, Op::allgather, in_server / 4 + 8 * across);
  // The mesh is the slower, and hides the NICs.
  expect_time("pipeline", team, Op::allgather, in_server);
  expect_time("pipeline", team, Op::reduce_scatter, in_server);
  expect_time("ring", team, Op::allgather, buffer * 31 / 32 / mesh_rate);
}

TEST(ClosedForms, AhcOnUnequalGroups) {
  const Team team = team_of(
      "{product: ideal, npus_per_server: 4, servers: [4, 2], mesh: {latency: 0}, network: "
      "{latency: 0}}");
  expect_time("ahc", team, Op::allreduce, 2 * (buffer / 2 / mesh_rate + buffer / 4 / nic_rate));
}

TEST(ClosedForms, ASkewedAlltoallIsBalancedOverTheNics) {
  // Rank 0 alone sends, and only to rank 4. Four NICs share what one would carry.
  const Team team = without_latency(2, 4);
  Collective collective{Op::alltoallvc};
  collective.counts.resize(64);
  collective.counts[4] = elements;
  EXPECT_NEAR(simulated_time(algorithm_named("direct"), team, collective), buffer / nic_rate, 1e-6);
  EXPECT_LT(simulated_time(algorithm_named("railed").in_chunks(32), team, collective),
            1.1 * buffer / 4 / mesh_rate);
}

TEST(Schedules, OfARingAndOfPairwiseDoNotGrowWithTheRanks) {
  const auto stored_tasks = [](const char* algorithm, Op op, int ranks) {
    const Schedule schedule = record(algorithm_named(algorithm), without_latency(ranks, 1), 5,
                                     Calls({op, 1 << 16}, ranks)(5));
    std::size_t tasks = 0;
    for (const Passage& passage : schedule.passages) tasks += passage.body.size();
    return tasks;
  };
  EXPECT_EQ(stored_tasks("ring", Op::allreduce, 16384), stored_tasks("ring", Op::allreduce, 8));
  EXPECT_EQ(stored_tasks("pairwise", Op::alltoall, 16384),
            stored_tasks("pairwise", Op::alltoall, 8));
}

}  // namespace
}  // namespace plait::trials
