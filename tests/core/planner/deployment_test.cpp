#include "core/planner/deployment.hpp"

#include <gmock/gmock.h>

#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/stock/stock.hpp"

namespace plait::trials {
namespace {

using testing::HasSubstr;
using testing::Optional;
using Mode = ExpansionMode;

constexpr const char* a2_server = "{product: atlas-800t-a2}";
constexpr const char* a2_pair = "{product: atlas-800t-a2, servers: 2}";
constexpr const char* a3_server = "{product: atlas-800t-a3}";

Collective sized(Op op, Bytes bytes, int ranks) {
  const bool whole = op == Op::allreduce || op == Op::broadcast || op == Op::reduce;
  return {op, bytes / 4 / (whole ? 1 : ranks)};
}

std::optional<std::string> reason(const Planner& planner, const Collective& collective,
                                  Mode mode = Mode::unset, Rank rank = 0) {
  const Call call = Calls(collective, planner.team().size())(rank);
  return reason_to_forward(planner, call, planner.choose(call), mode, "");
}

TEST(Deployment, ForwardsWhatPlaitCannotServeEvenIfAnAlgorithmIsPinned) {
  const PlannerOptions pinned{.preferred = "ring"};
  EXPECT_THAT(reason(Planner(team_of("{product: atlas-800}"), pinned), {Op::allgather, 1024}),
              Optional(HasSubstr("910")));
  const Planner planner(team_of(a2_server), pinned);
  EXPECT_THAT(reason(planner, {Op::sendrecv, 1024}), Optional(HasSubstr("point-to-point")));
  EXPECT_THAT(reason(planner, {Op::allreduce, 1024, DataType::fp32, ReduceOp::prod}),
              Optional(HasSubstr("prod of fp32")));
  EXPECT_THAT(reason(planner, {Op::allreduce, 1024, DataType::int64}),
              Optional(HasSubstr("sum of int64")));
  EXPECT_EQ(reason(planner, {Op::allgather, 1024, DataType::int64}), std::nullopt);
}

TEST(Deployment, ForwardsWhatTheVectorCoresWinOverSharedUplinks) {
  const Planner planner(team_of(
      "{product: atlas-800t-a2, servers: 4, network: {servers_per_leaf: 2, oversubscription: 8}}"));
  EXPECT_THAT(reason(planner, sized(Op::alltoall, MiB, 32), Mode::aiv),
              Optional(HasSubstr("faster on aiv")));
}

TEST(Deployment, KeepsAPinnedChoiceInEveryMode) {
  const Planner named(team_of(a2_server), {.preferred = "ring"});
  const Planner strict(team_of(a2_server, {.determinism = Determinism::strict}));
  for (const Mode mode : {Mode::unset, Mode::aiv, Mode::aiv_only}) {
    EXPECT_EQ(reason(named, {Op::allreduce, 256}, mode), std::nullopt);
    EXPECT_EQ(reason(strict, {Op::allreduce, 256}, mode), std::nullopt);
  }
  // Strict fixes only the order of floating-point reductions.
  EXPECT_NE(reason(strict, {Op::allgather, 256}, Mode::aiv), std::nullopt);
}

// The limits are those of the vendor's selectors and of its page on HCCL_OP_EXPANSION_MODE.
TEST(Deployment, ForwardsWhereTheVendorMayRunWhatStockCannotTime) {
  const auto untimed = [](const char* topology, Op op, Bytes bytes, Mode mode) {
    const Planner planner(team_of(topology));
    const auto found = reason(planner, sized(op, bytes, planner.team().size()), mode);
    return found.value_or("").find("cannot time") != std::string::npos;
  };
  EXPECT_TRUE(untimed("{product: ascend-950}", Op::allreduce, GiB, Mode::ccu));
  EXPECT_TRUE(untimed("{product: ascend-950}", Op::scatter, GiB, Mode::aiv));
  EXPECT_FALSE(untimed("{product: ascend-950}", Op::scatter, GiB, Mode::aicpu));
  EXPECT_TRUE(untimed(a3_server, Op::allreduce, GiB, Mode::aiv_only));
  EXPECT_TRUE(untimed(a2_pair, Op::allgather, 16 * (256 * KiB), Mode::aiv));
  EXPECT_FALSE(untimed(a2_pair, Op::allgather, 16 * (257 * KiB), Mode::aiv));
  EXPECT_FALSE(untimed(a2_pair, Op::allgather, 16 * KiB, Mode::unset));
  const char* three = "{product: atlas-800t-a2, servers: 3}";
  EXPECT_TRUE(untimed(three, Op::reduce_scatter, 24 * (128 * KiB), Mode::aiv));
  EXPECT_FALSE(untimed(three, Op::reduce_scatter, 24 * (129 * KiB), Mode::aiv));
  const char* uneven = "{product: atlas-800t-a3, servers: [4, 2]}";
  EXPECT_TRUE(untimed(uneven, Op::alltoall, 6 * KiB, Mode::aiv));
  EXPECT_FALSE(untimed(uneven, Op::allreduce, 6 * KiB, Mode::aiv));
}

TEST(Deployment, ATuningRowDoesNotKeepWhatTheRealModeWins) {
  const Planner planner(team_of(a2_server), {.tuning_table = R"(version: 1
communicators:
  - product: "atlas-800t-a2"
    servers: [8]
    rows:
      - {op: allreduce, from: 0 B, to: 1 MiB, algorithm: "doubling"}
      - {op: reduce, from: 0 B, to: 1 MiB, algorithm: "mesh", vendor: true}
)",
                                             .tuning_file = "t.yaml"});
  EXPECT_EQ(reason(planner, {Op::allreduce, 1024}), std::nullopt);
  EXPECT_THAT(reason(planner, {Op::allreduce, 1024}, Mode::aiv), Optional(HasSubstr("on aiv")));
  // Reduce has no vector kernel, so the row's comparison still holds.
  EXPECT_THAT(reason(planner, {Op::reduce, 1024}, Mode::aiv), Optional(HasSubstr("on host")));
}

TEST(Deployment, AnAlltoAllVGoesOneWayWhateverTheRankAndItsCounts) {
  const Planner planner(team_of("{product: atlas-800t-a2, servers: [4]}"));
  Collective skewed{Op::alltoallv};
  skewed.counts = {0, 0, 0, 0, 1, 1, 1, 1, 1 << 26, 0, 5, 1 << 26, 1 << 12, 0, 0, 0};
  Collective even{Op::alltoallv};
  even.counts.assign(16, 1024);
  for (const Mode mode : {Mode::unset, Mode::host_ts, Mode::aicpu, Mode::aiv}) {
    for (Rank rank = 0; rank < 4; ++rank) {
      EXPECT_EQ(reason(planner, skewed, mode, rank), reason(planner, even, mode)) << name(mode);
    }
  }
  EXPECT_NE(reason(planner, even, Mode::aiv), std::nullopt);
}

struct Contest {
  const char* name;
  const char* topology;
  Engine ours;
  Mode mode;
  Engine vendors;
};

class AgainstTheSimulator : public testing::TestWithParam<Contest> {};

TEST_P(AgainstTheSimulator, ForwardsLossesAndKeepsClearWins) {
  const Contest& contest = GetParam();
  const Planner ours(team_of(contest.topology, {.engine = contest.ours}));
  const Planner vendors(team_of(contest.topology, {.engine = contest.vendors}));
  const int ranks = ours.team().size();
  for (const Op op : {Op::allreduce, Op::allgather, Op::reduce_scatter, Op::broadcast}) {
    for (Bytes bytes = 4 * KiB; bytes <= 256 * MiB; bytes *= 4) {
      const Collective collective = sized(op, bytes, ranks);
      const Call call = Calls(collective, ranks)(0);
      const double gain = simulated_time(vendors.choose(call, "stock").algorithm,
                                         stock_team(vendors.team(), call), collective) /
                          simulated_time(ours.choose(call).algorithm, ours.team(), collective);
      const auto forwarded = reason(ours, collective, contest.mode);
      SCOPED_TRACE(testing::Message() << name(op) << ' ' << bytes << " gains " << gain);
      // The cost model may miss the wait between the two phases of the vector cores' Broadcast.
      const double clear_win = op == Op::broadcast && contest.vendors == Engine::aiv ? 2 : 1.25;
      EXPECT_TRUE(forwarded ? gain < clear_win : gain >= 0.97) << forwarded.value_or("kept");
      EXPECT_EQ(reason(ours, collective, contest.mode, ranks - 1), forwarded);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Deployment, AgainstTheSimulator,
    testing::Values(Contest{"A2", a2_pair, Engine::host, Mode::unset, Engine::host},
                    Contest{"A2OneByOne", a2_pair, Engine::host_ts, Mode::unset, Engine::host},
                    Contest{"A2BothOneByOne", a2_pair, Engine::host_ts, Mode::host_ts,
                            Engine::host_ts},
                    Contest{"A2VectorCores", a2_server, Engine::host, Mode::aiv, Engine::aiv},
                    Contest{"A3", a3_server, Engine::aicpu, Mode::unset, Engine::aicpu},
                    Contest{"A3VectorCores", a3_server, Engine::aicpu, Mode::aiv, Engine::aiv}),
    [](const auto& contest) { return contest.param.name; });

}  // namespace
}  // namespace plait::trials
