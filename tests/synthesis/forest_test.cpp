// Synthesised schedules are proved, run on data, and held against closed forms.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/hash.hpp"
#include "core/fabric/call.hpp"
#include "synthesis/synthesis.hpp"

namespace plait::synthesis {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr std::array served_ops{Op::allgather, Op::reduce_scatter, Op::allreduce, Op::broadcast,
                                Op::reduce,    Op::alltoall,       Op::scatter};

Call call_of(const Team& team, const Collective& collective) {
  return Calls(collective, team.size())(0);
}

Algorithm forest_for(const Team& team, const Collective& collective) {
  return Synthesiser(team).synthesise(call_of(team, collective)).algorithm;
}

/// A collective on a whole buffer of about so many bytes.
Collective sized(Op op, Bytes bytes, const Team& team) {
  return {.op = op, .count = bytes / 4 / (forest::blocks_of(op, 2) == 1 ? 1 : team.size())};
}

struct Shape {
  const char* name;
  const char* topology;
  TeamOptions options{};
};

class Served : public testing::TestWithParam<Shape> {};

// The schedules are made for a long call, so that they have many ticks, and run on short ones.
TEST_P(Served, EveryOperatorIsProvedAndRunsRight) {
  const Team team = trials::team_of(GetParam().topology, GetParam().options);
  const Synthesiser synthesiser(team);
  int ran = 0;
  for (const Count count : {1, 37, 3001}) {
    for (const auto& [type, reduction] :
         {std::pair(DataType::fp32, ReduceOp::sum), std::pair(DataType::int32, ReduceOp::prod)}) {
      for (const Collective& collective :
           trials::every_operator(team.size(), count, type, reduction)) {
        if (synthesiser.obstacle(call_of(team, collective))) continue;
        Collective longer = sized(forest::tabled_op(collective.op), 16 * MiB, team);
        longer.root = collective.root;
        longer.type = type;
        longer.reduction = reduction;
        const Algorithm& algorithm = synthesiser.synthesise(call_of(team, longer)).algorithm;
        SCOPED_TRACE(fmt::format("{} of {} {}", name(collective.op), count, name(type)));
        ASSERT_TRUE(trials::is_proved(algorithm, team, collective));
        ASSERT_TRUE(trials::runs_right(algorithm, team, collective,
                                       count == 37 && allows_in_place(collective.op)));
        ++ran;
      }
    }
  }
  EXPECT_GE(ran, 6 * 9);
}

INSTANTIATE_TEST_SUITE_P(
    Forest, Served,
    testing::Values(
        Shape{"OneRank", "{product: atlas-800t-a2, servers: [1]}"},
        Shape{"DeadLink",
              "{product: atlas-800t-a2, servers: [4], faults: [{link: [0, 1], down_at: 0}]}"},
        Shape{"DeadNic",
              "{product: atlas-800t-a2, servers: [3, 2, 2], faults: [{nic: 3, down_at: 0}]}"},
        Shape{
            "SmallScratch",
            "{product: atlas-800t-a2, servers: [3, 2], faults: [{nic: 0, bandwidth_factor: 0.3}]}",
            {.scratch = 16 * KiB}},
        Shape{"Repeatable",
              "{product: atlas-800t-a2, servers: [3, 2], faults: [{link: [0, 2], down_at: 0}]}",
              {.determinism = Determinism::repeatable}},
        Shape{
            "SaturatingRoce", "{product: atlas-800t-a2, servers: [2, 2]}", {.roce_reduces = false}},
        Shape{"TwoLanes", "{product: atlas-800t-a2, servers: [4, 2], limits: {lanes: 2}}"},
        Shape{"SlowPortOnA3",
              "{product: atlas-800t-a3, servers: [4, 2], faults: [{port: 1, bandwidth_factor: "
              "0.2}]}"},
        Shape{"DeadLinkOn950",
              "{product: ascend-950, servers: [3, 3], faults: [{link: [0, 1], down_at: 0}]}"},
        Shape{"Ecmp",
              "{product: ideal, npus_per_server: 2, servers: 4, network: {servers_per_leaf: 2, "
              "routing: ecmp, queue_pairs: 2}, faults: [{uplink: [0, 1], down_at: 0}]}"}),
    [](const auto& setup) { return std::string(setup.param.name); });

TEST(Forest, RandomShapesAndFaultsAreProved) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    auto next = [seed, drawn = std::uint64_t{0}](int limit) mutable {
      return static_cast<int>(splitmix64(seed, drawn++) % limit);
    };
    const int first = 3 + next(3);
    const int second = 1 + next(4);
    const int third = 1 + next(2);
    const std::string topology = fmt::format(
        "{{product: atlas-800t-a2, servers: [{}, {}, {}], faults: [{{link: [0, {}], down_at: 0}}, "
        "{{nic: {}, down_at: 0}}, {{nic: {}, bandwidth_factor: 0.{}}}]}}",
        first, second, third, 1 + seed % (first - 1), seed % first, first, 1 + seed % 9);
    const Team team = trials::team_of(topology);
    const Collective collective =
        sized(served_ops.at(seed % served_ops.size()), KiB << next(17), team);
    EXPECT_TRUE(trials::is_proved(forest_for(team, collective), team, collective)) << topology;
  }
}

struct ClosedForm {
  const char* name;
  const char* topology;
  Op op;
  /// The bytes that must cross the narrowest cut, for each byte of the buffer, and its GB/s.
  double crossing;
  double capacity;
  double most_ratio = 1.12;
};

class NearTheCut : public testing::TestWithParam<ClosedForm> {};

TEST_P(NearTheCut, OneGibibyte) {
  const ClosedForm& form = GetParam();
  const Team team =
      trials::team_of(fmt::format("{{product: ideal, npus_per_server: 8, {}}}", form.topology));
  const Collective collective = sized(form.op, GiB, team);
  const Seconds least = form.crossing * GiB / (form.capacity * 1e9);
  const Seconds time = trials::simulated_time(forest_for(team, collective), team, collective);
  EXPECT_GE(time, least);
  EXPECT_LE(time, form.most_ratio * least);
}

// A mesh link carries 20 GB/s and a NIC 25. An AllReduce sends each byte 2(N-1) times in all.
constexpr const char* dead_link = "faults: [{link: [0, 1], down_at: 0}]";
constexpr const char* slow_link = "faults: [{link: [0, 1], bandwidth_factor: 0.2}]";
constexpr const char* dead_nic = "servers: 3, faults: [{nic: 9, down_at: 0}]";

INSTANTIATE_TEST_SUITE_P(
    Forest, NearTheCut,
    testing::Values(
        ClosedForm{"AllGatherWithADeadLink", dead_link, Op::allgather, 7.0 / 8, 6 * 20},
        ClosedForm{"AllReduceWithADeadLink", dead_link, Op::allreduce, 14, 54 * 20},
        ClosedForm{"AlltoAllWithADeadLink", dead_link, Op::alltoall, 7.0 / 8, 6 * 20},
        ClosedForm{"ReduceScatterWithASlowLink", slow_link, Op::reduce_scatter, 7.0 / 8, 6.2 * 20},
        ClosedForm{"AllReduceWithASlowLink", slow_link, Op::allreduce, 14, 54.4 * 20},
        ClosedForm{"AllGatherWithADeadNic", dead_nic, Op::allgather, 23.0 / 24, 7 * 20},
        ClosedForm{"AllReduceWithADeadNic", dead_nic, Op::allreduce, 46, 24 * 165 - 25},
        ClosedForm{"AlltoAllWithADeadNic", dead_nic, Op::alltoall, 8 * 16.0 / 24, 7 * 25},
        ClosedForm{"AllGatherOnUnevenServers", "servers: [8, 5]", Op::allgather, 12.0 / 13, 105},
        ClosedForm{"HealthyBroadcast", "servers: 4", Op::broadcast, 1, 165, 1.10}),
    [](const auto& form) { return std::string(form.param.name); });

TEST(Forest, GivesTheSameTableEveryTime) {
  const Team team =
      trials::team_of("{product: atlas-800t-a2, servers: [4, 3], faults: [{nic: 1, down_at: 0}]}");
  const Call call = call_of(team, sized(Op::allreduce, 64 * MiB, team));
  const Synthesiser used(team);
  used.synthesise(call_of(team, sized(Op::allreduce, MiB, team)));
  EXPECT_TRUE(used.synthesise(call).table == Synthesiser(team).synthesise(call).table);
}

TEST(Forest, TakesFewerTicksWhereTasksCostMore) {
  const auto ticks_on = [](const std::string& product) {
    const Team team = trials::team_of("{npus_per_server: 8, servers: 2, " + product + "}");
    const Call call = call_of(team, sized(Op::broadcast, 64 * MiB, team));
    return Synthesiser(team).synthesise(call).table.transfers.back().tick;
  };
  EXPECT_LT(ticks_on("product: atlas-800t-a2"), ticks_on("product: ideal"));
}

TEST(Forest, NamesWhatItCannotServe) {
  const auto obstacle_to = [](const std::string& topology, Op op, TeamOptions options = {}) {
    const Team team = trials::team_of("{product: atlas-800t-a2, " + topology + "}", options);
    return Synthesiser(team).obstacle(call_of(team, {.op = op, .count = 1024}));
  };
  EXPECT_THAT(obstacle_to("servers: 129", Op::allgather),
              Optional(HasSubstr("at most 1024 ranks")));
  EXPECT_THAT(obstacle_to("servers: 33", Op::alltoall), Optional(HasSubstr("at most 256 ranks")));
  EXPECT_THAT(obstacle_to("servers: 2, faults: [{server: 1, down_at: 0}]", Op::allreduce),
              Optional(HasSubstr("no surviving links join ranks 0 and 8")));
  EXPECT_THAT(obstacle_to("servers: 1", Op::allreduce, {.determinism = Determinism::strict}),
              Optional(HasSubstr("strict")));
  EXPECT_EQ(obstacle_to("servers: 2, faults: [{server: 1, down_at: 1ms}]", Op::allreduce),
            std::nullopt);
}

}  // namespace
}  // namespace plait::synthesis
