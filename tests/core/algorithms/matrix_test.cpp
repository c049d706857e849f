// Every algorithm, on every kind of topology, with every operator.
#include <gtest/gtest.h>

#include <tuple>

#include "core/algorithms/trials.hpp"
#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"

namespace plait::trials {
namespace {

struct Layout {
  const char* name;
  const char* yaml;
  std::vector<Rank> members{};
};

const std::vector<Layout> layouts{
    {"alone", "{product: ideal}"},
    {"flat_network", "{product: ideal, servers: 6}"},
    {"one_mesh", "{product: atlas-800t-a2, servers: [5]}"},
    {"three_servers", "{product: atlas-800t-a2, servers: [3, 3, 3]}"},
    {"uneven_servers", "{product: atlas-800t-a2, servers: [4, 1, 2]}"},
    {"four_servers", "{product: atlas-800t-a2, servers: [2, 2, 2, 2]}"},
    {"shuffled_subgroup", "{product: atlas-800t-a2, servers: 2}", {9, 2, 14, 5}},
    {"pcie", "{product: atlas-800}", {0, 1, 4, 5}},
    {"box16", "{product: atlas-200t-a2-box16}", {0, 1, 8, 10}},
    {"super_pods", "{product: atlas-800t-a3, servers: [2, 2, 2, 2], servers_per_pod: 2}"},
    {"ub", "{product: ascend-950, servers: [3, 3]}"},
};

struct Workload {
  Count count;
  DataType type;
  ReduceOp reduction;
  TeamOptions options{};
};

// Counts that are empty, tiny, uneven and larger than scratch. Reductions that run in flight or
// not, and in any order or a fixed one. The third is on A2's host engine, where a LaneScope spreads
// its signals over lanes.
const std::vector<Workload> workloads{
    {0, DataType::fp32, ReduceOp::sum},
    {1, DataType::fp16, ReduceOp::max, {.determinism = Determinism::repeatable}},
    {1031, DataType::bf16, ReduceOp::sum, {.engine = Engine::host}},
    {301, DataType::int64, ReduceOp::prod, {.scratch = 8192}},
};

class Matrix : public testing::TestWithParam<std::size_t> {};

TEST_P(Matrix, EveryAlgorithmIsProvedAndMovesTheRightData) {
  const Layout& layout = layouts[GetParam()];
  int trials = 0;
  for (const auto& [count, type, reduction, options] : workloads) {
    const Team team = team_of(layout.yaml, options, layout.members);
    for (const Collective& collective : every_operator(team.size(), count, type, reduction)) {
      int served = 0;
      for (const Algorithm& algorithm : every_algorithm()) {
        if (!serves(algorithm, team, collective)) continue;
        ++served;
        // The proof covers both placements, so the runs with data take turns.
        ASSERT_TRUE(is_proved(algorithm, team, collective));
        ASSERT_TRUE(runs_right(algorithm, team, collective, ++trials % 2 == 0));
      }
      EXPECT_GT(served, 0) << name(collective.op);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Topologies, Matrix, testing::Range(std::size_t{0}, layouts.size()),
                         [](const auto& row) { return std::string(layouts[row.param].name); });

TEST(Types, EveryTypeAndReductionIsRightInPlaceAndOutOfPlace) {
  const Team team = team_of("{product: atlas-800t-a2, servers: [3, 3]}", {.roce_reduces = false});
  for (const DataType type : all_data_types) {
    for (const ReduceOp reduction : all_reductions) {
      const Collective collective{is_reducible(type) ? Op::allreduce : Op::allgather, 67, type,
                                  reduction};
      for (const char* algorithm : {"ring", "hierarchical"}) {
        EXPECT_TRUE(runs_right(algorithm_named(algorithm), team, collective, false));
        EXPECT_TRUE(runs_right(algorithm_named(algorithm), team, collective, true));
      }
    }
  }
}

// Alignment, padding and the relief of `braid` start only at such sizes. A proof needs no data, so
// it can afford them.
TEST(LargeCalls, AreProved) {
  const Team team = team_of("{product: atlas-800t-a2, servers: [3, 3, 3]}");
  for (const Collective& collective :
       every_operator(team.size(), 30'000'001, DataType::fp32, ReduceOp::sum)) {
    for (const Algorithm& algorithm : every_algorithm()) {
      if (!serves(algorithm, team, collective)) continue;
      ASSERT_TRUE(is_proved(algorithm, team, collective));
    }
  }
}

// At this size, three blocks are worth aligning and four are not.
TEST(Weighted, CutsAlikeOnUnevenServers) {
  const Team team = team_of("{product: atlas-800t-a2, servers: [3, 4]}");
  EXPECT_TRUE(is_proved(algorithm_named("weighted:6/8/8"), team, {Op::allreduce, 28'000}));
}

TEST(Braid, MovesTheRightDataWhereItRelievesTheMesh) {
  const Team team = team_of("{product: ideal, npus_per_server: 4, servers: 2}");
  for (const Op op : {Op::allreduce, Op::allgather, Op::reduce_scatter}) {
    const Collective collective{op, op == Op::allreduce ? Count{2'000'003} : Count{250'003}};
    EXPECT_TRUE(runs_right(algorithm_named("braid"), team, collective, true));
    EXPECT_LT(simulated_time(algorithm_named("braid"), team, collective),
              simulated_time(algorithm_named("pipeline"), team, collective));
  }
}

}  // namespace
}  // namespace plait::trials
