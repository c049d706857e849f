// `grid` on the shapes of super-pods, and both libraries' algorithms on symmetric memory.
#include <gmock/gmock.h>

#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/planner/planner.hpp"
#include "plait/error.hpp"

namespace plait::trials {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array summing_and_gathering{Op::allreduce, Op::allgather, Op::reduce_scatter};

Algorithm grid_in(int chunks) { return algorithm_named("grid").in_chunks(chunks); }

Collective of_bytes(Op op, Bytes bytes, const Team& team) {
  return {op, bytes / sizeof(float) / (op == Op::allreduce ? 1 : team.size())};
}

struct PodShape {
  const char* name;
  const char* yaml;
  std::vector<Rank> members{};
  bool symmetric = false;
};

const std::vector<PodShape> pod_shapes{
    {"one_card", "{product: atlas-800t-a3, servers: [2]}"},
    {"cards_on_two_lanes", "{product: atlas-800t-a3, servers: [10]}"},
    {"three_axes", "{product: atlas-800t-a3, servers: [4, 4, 4]}"},
    {"half_cards", "{product: atlas-800t-a3, servers: 2}", {0, 2, 5, 16, 18, 21}},
    {"shuffled", "{product: atlas-800t-a3, servers: 2}", {17, 1, 16, 0}},
    {"few_lanes", "{product: atlas-800t-a3, servers: [8], limits: {lanes: 2}}"},
    {"symmetric_cards", "{product: atlas-800t-a3, servers: [6, 6]}", {}, true},
    {"symmetric_half_cards", "{product: atlas-800t-a3}", {0, 2, 4, 6}, true},
    {"one_mesh", "{product: ascend-950, servers: [5]}"},
    {"mesh_and_ports", "{product: ascend-950, servers: [4, 4, 4]}"},
    {"two_axes_of_servers", "{product: ascend-950, servers: [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]}"},
};

class GridOnPods : public testing::TestWithParam<std::size_t> {};

// Twelve chunks are more than any buffer lasts, so each is used again.
TEST_P(GridOnPods, IsProvedAndMovesTheRightData) {
  const PodShape& shape = pod_shapes[GetParam()];
  const Team team = team_of(shape.yaml, {.symmetric = shape.symmetric}, shape.members);
  int served = 0;
  for (const auto& [count, type, reduction, chunks] :
       {std::tuple{Count{0}, DataType::fp32, ReduceOp::sum, 1},
        {3, DataType::fp16, ReduceOp::max, 2},
        {7001, DataType::fp32, ReduceOp::sum, 12},
        {1201, DataType::int64, ReduceOp::prod, 12}}) {
    for (const Collective& collective : every_operator(team.size(), count, type, reduction)) {
      if (!serves(grid_in(chunks), team, collective)) continue;
      EXPECT_TRUE(is_proved(grid_in(chunks), team, collective));
      EXPECT_TRUE(runs_right(grid_in(chunks), team, collective, ++served % 2 == 0));
    }
  }
  EXPECT_EQ(served, 4 * 5);
}

TEST_P(GridOnPods, CutsALongCallToFitScratch) {
  const PodShape& shape = pod_shapes[GetParam()];
  const Team team = team_of(shape.yaml, {.symmetric = shape.symmetric}, shape.members);
  for (const Op op : summing_and_gathering) {
    EXPECT_TRUE(is_proved(grid_in(1), team, of_bytes(op, 900'000'004, team)));
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, GridOnPods, testing::Range(std::size_t{0}, pod_shapes.size()),
                         [](const auto& row) { return std::string(pod_shapes[row.param].name); });

// The product with links of round rates, and with nothing else that takes time.
Team links_alone(const std::string& product_and_links) {
  return team_of("{product: " + product_and_links +
                 ", device: {hbm: unlimited, copy: unlimited, reduce: unlimited, transfer: "
                 "unlimited, transfer_reduce: unlimited}, engines: {aicpu: {launch: 0, issue: 0, "
                 "task: 0, signal: 0, shortest: 0}}}");
}

TEST(Grid, On950TakesDataInAtTheRateOfTheMeshAndThePortsTogether) {
  const Team team = links_alone(
      "ascend-950, servers: 4, mesh: {bandwidth: 50GB/s, latency: 0}, pod: {bandwidth: 200GB/s, "
      "latency: 0}");
  const Seconds shot = GiB * 31.0 / 32 / (7 * 50e9 + 200e9);
  for (const Op op : summing_and_gathering) {
    const Seconds expected = op == Op::allreduce ? 2 * shot : shot;
    EXPECT_NEAR(simulated_time(grid_in(32), team, of_bytes(op, GiB, team)), expected,
                0.01 * expected)
        << name(op);
  }
}

// Half of the buffer crosses the dies' link, which hides the ports' 7/16 but for the first chunk.
TEST(Grid, OnA3HidesThePortsBehindTheLinkBetweenTheDies) {
  const Team team = links_alone(
      "atlas-800t-a3, sio: {bandwidth: 160GB/s, latency: 0}, port: {bandwidth: 160GB/s, latency: "
      "0}");
  constexpr int chunks = 16;
  const Seconds expected = GiB * (1.0 / 2 + 7.0 / 16 / chunks) / 160e9;
  for (const Op op : {Op::allgather, Op::reduce_scatter}) {
    EXPECT_NEAR(simulated_time(grid_in(chunks), team, of_bytes(op, GiB, team)), expected,
                0.001 * expected)
        << name(op);
  }
}

TEST(Grid, IsWhatAutoPicksForLongCallsInASuperPod) {
  for (const char* product : {"atlas-800t-a3", "ascend-950"}) {
    const Team team = team_of(std::string("{servers: 2, product: ") + product + "}");
    for (const Op op : summing_and_gathering) {
      const Call call = Calls(of_bytes(op, GiB, team), team.size())(0);
      EXPECT_EQ(Planner(team).choose(call).algorithm.name, "grid") << product << ' ' << name(op);
    }
  }
}

TEST(Grid, SaysWhyItCannotRun) {
  const auto obstacle = [](const char* yaml, TeamOptions options = {}) {
    const Team team = team_of(yaml, options);
    return grid_in(1).obstacle(team, Calls({Op::allreduce, 1000}, team.size())(0)).value_or("");
  };
  EXPECT_THAT(obstacle("{product: atlas-800t-a2}"), HasSubstr("one super-pod"));
  EXPECT_THAT(obstacle("{product: atlas-800t-a3, servers: 2, servers_per_pod: 1}"),
              HasSubstr("one super-pod"));
  EXPECT_THAT(obstacle("{product: ascend-950, servers: [4, 2]}"), HasSubstr("equally many"));
  EXPECT_THAT(obstacle("{product: ascend-950}", {.scratch = 64}), HasSubstr("too small"));
}

Bytes copied_locally(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  Bytes copied = 0;
  record(algorithm, team, 0, Calls(collective, team.size())(0))
      .for_each_task([&](const Task& task) {
        if (task.verb == Verb::copy) copied += task.to.length;
      });
  return copied;
}

TEST(SymmetricMemory, LeavesGridOnlyTheCopyOfARanksOwnPart) {
  const Team team = team_of("{product: atlas-800t-a3}", {.symmetric = true});
  EXPECT_EQ(copied_locally(grid_in(4), team, of_bytes(Op::allgather, GiB, team)), GiB / 16);
  EXPECT_EQ(copied_locally(grid_in(4), team, of_bytes(Op::allreduce, GiB, team)), GiB / 2);
}

TEST(SymmetricMemory, IsTheOnlyWayToAPeersOutput) {
  const Team staged = team_of("{product: atlas-800t-a3, servers: [4]}");
  const Team symmetric = team_of("{product: atlas-800t-a3, servers: [4]}", {.symmetric = true});
  Algorithm unaware = grid_in(1);
  unaware.run = [&](Fabric& fabric, const Team&, const Call& call) {
    grid_in(1).run(fabric, symmetric, call);
  };
  EXPECT_THAT([&] { prove(unaware, staged, {Op::allgather, 100}); },
              ThrowsMessage<RuleViolation>(HasSubstr("only a peer's scratch")));
}

TEST(SymmetricMemory, IsRefusedWhereItDoesNotReach) {
  for (const auto& [yaml, cause] :
       {std::pair{"{product: atlas-800t-a2}", "not on A2"},
        {"{product: atlas-800t-a3, servers: 2, servers_per_pod: 1}", "RoCE"},
        {"{product: atlas-800t-a3, servers: [4, 2]}", "equally many"}}) {
    EXPECT_THAT([&] { team_of(yaml, {.symmetric = true}); },
                ThrowsMessage<InputError>(HasSubstr(cause)));
  }
}

Algorithm stock_for(const Team& team, const Collective& collective) {
  return Planner(team).choose(Calls(collective, team.size())(0), "stock").algorithm;
}

TEST(SymmetricMemory, StocksRingsAreProved) {
  for (const std::string servers : {"[2]", "[4]", "[8]", "[3]", "[6, 6, 6]", "[3, 3]"}) {
    const Team team =
        team_of("{product: atlas-800t-a3, servers: " + servers + "}", {.symmetric = true});
    for (const Op op : summing_and_gathering) {
      const Collective collective = of_bytes(op, 3'000'000'004, team);
      const Algorithm stock = stock_for(team, collective);
      EXPECT_EQ(stock.name, "hccl-zero-copy") << servers;
      EXPECT_TRUE(is_proved(stock, team, collective)) << servers;
    }
  }
}

// Each way round, a ring of 16 carries 15/32 of the buffer, at the rate of one task on a port.
TEST(SymmetricMemory, StockTakesTheTimeOfItsTransfersAndOneCopy) {
  const Team team = team_of("{product: atlas-800t-a3}", {.symmetric = true});
  const DeviceModel& device = team.cluster().product().device;
  for (const auto& [op, rate] :
       {std::pair{Op::allgather, device.transfer}, {Op::reduce_scatter, device.transfer_reduce}}) {
    const Collective collective = of_bytes(op, 16 * GiB, team);
    const Seconds expected = GiB * (7.5 / rate + 1 / device.copy);
    EXPECT_NEAR(simulated_time(stock_for(team, collective), team, collective), expected,
                0.005 * expected);
  }
}

}  // namespace
}  // namespace plait::trials
