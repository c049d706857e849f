#include "core/algorithms/realign.hpp"

#include <gtest/gtest.h>

#include "core/algorithms/trials.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/stock.hpp"

namespace plait::trials {
namespace {

// Its slow path is so slow that even a short call is worth realigning.
Team team_on(const std::string& servers, TeamOptions options = {}) {
  return team_of("{product: atlas-800t-a2, servers: " + servers +
                     ", device: {unaligned: {transfer: 1MB/s, transfer_reduce: 1MB/s}}}",
                 options);
}

TEST(Realigned, EveryAlgorithmIsRightAndLeavesTheCallersBuffersToLocalCopies) {
  int tried = 0;
  for (const Team& team : {team_on("[3]"), team_on("[2, 2, 2]"), team_on("[3, 2]"),
                           team_on("[2, 2]", {.determinism = Determinism::repeatable})}) {
    for (const Op op : {Op::allgather, Op::reduce_scatter}) {
      const Collective collective{op, 1031, DataType::int32};
      const Call call = Calls(collective, team.size())(1);
      ASSERT_TRUE(is_worth_realigning(team, call));
      for (const Algorithm& algorithm : every_algorithm()) {
        if (!serves(algorithm, team, collective)) continue;
        SCOPED_TRACE(algorithm.name + " on " + std::to_string(team.size()));
        ++tried;
        EXPECT_TRUE(is_proved(algorithm, team, collective));
        EXPECT_TRUE(runs_right(algorithm, team, collective, tried % 2 == 0));
        record(algorithm, team, 1, call).for_each_task([](const Task& task) {
          EXPECT_TRUE(task.verb == Verb::copy || !task.touches_user_memory()) << describe(task);
        });
      }
    }
  }
  EXPECT_GT(tried, 100);
}

TEST(Realigned, OnlyWhereItSavesTime) {
  const Team team = team_of("product: atlas-800t-a2");
  const auto is_worth = [&](Op op, Count count) {
    return is_worth_realigning(team, Calls({op, count}, team.size())(0));
  };
  EXPECT_TRUE(is_worth(Op::reduce_scatter, 1'000'001));
  EXPECT_FALSE(is_worth(Op::reduce_scatter, 1'000'000));
  EXPECT_FALSE(is_worth(Op::reduce_scatter, 1'001));
  EXPECT_FALSE(is_worth(Op::allreduce, 1'000'001));
}

TEST(VendorSchedules, ParallelLevelsAndTheLongBroadcastKernelAreRight) {
  const Algorithm parallel = any_algorithm_named("hccl-parallel");
  int tried = 0;
  for (const Count count : {1, 999, 40'000}) {
    const Team team = team_of("{product: ascend-950, servers: [3, 3, 3]}", {.scratch = 1 << 20});
    for (const Collective& collective :
         every_operator(team.size(), count, DataType::int32, ReduceOp::sum)) {
      if (!serves(parallel, team, collective)) continue;
      ++tried;
      EXPECT_TRUE(is_proved(parallel, team, collective));
      EXPECT_TRUE(runs_right(parallel, team, collective, false));
    }
  }
  EXPECT_GT(tried, 15);

  for (const std::string ranks : {"2", "3", "5"}) {
    const Team team = team_of("{product: atlas-800t-a3, servers: [" + ranks + "]}",
                              {.engine = Engine::aiv, .scratch = 8 << 20});
    const Collective broadcast{Op::broadcast, 1'000'003, DataType::int32, ReduceOp::sum, 1};
    EXPECT_TRUE(is_proved(any_algorithm_named("hccl-aiv"), team, broadcast));
    EXPECT_TRUE(runs_right(any_algorithm_named("hccl-aiv"), team, broadcast, false));
  }
}

}  // namespace
}  // namespace plait::trials
