#include "core/planner/planner.hpp"

#include <gmock/gmock.h>

#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/lane_scope.hpp"
#include "core/planner/analytic_timer.hpp"
#include "core/planner/estimate.hpp"
#include "core/planner/scaled_sample.hpp"
#include "core/planner/selection.hpp"
#include "core/planner/tuning_table.hpp"
#include "core/topology/three_tiers.hpp"
#include "plait/error.hpp"

namespace plait::trials {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* two_a2_servers = "{product: atlas-800t-a2, servers: 2}";

Collective of_size(Op op, Bytes bytes, int ranks) {
  const bool whole = op == Op::allreduce || op == Op::broadcast || op == Op::reduce;
  return {op, bytes / 4 / (whole ? 1 : ranks)};
}

Choice choice_for(const Planner& planner, Op op, Bytes bytes, const char* wanted = "auto") {
  const int ranks = planner.team().size();
  return planner.choose(Calls(of_size(op, bytes, ranks), ranks)(0), wanted);
}

Seconds time_of(const Planner& planner, Op op, Bytes bytes, const char* wanted = "auto") {
  return simulated_time(choice_for(planner, op, bytes, wanted).algorithm, planner.team(),
                        of_size(op, bytes, planner.team().size()));
}

TEST(Auto, ComesCloseToTheBound) {
  const Planner planner(team_of("{product: ideal, npus_per_server: 8, servers: 2}"));
  // The contract's formulas, for 16 ranks with an ingress of 165 GB/s and NICs of 25.
  const auto bytes = static_cast<double>(GiB);
  const Seconds gather = bytes / 16 * 15 / 165e9;
  EXPECT_LT(time_of(planner, Op::allgather, GiB), 1.10 * gather);
  EXPECT_LT(time_of(planner, Op::reduce_scatter, GiB), 1.10 * gather);
  EXPECT_LT(time_of(planner, Op::allreduce, GiB), 1.10 * 2 * gather);
  EXPECT_LT(time_of(planner, Op::alltoall, GiB), 1.10 * bytes / 16 * 8 / 25e9);
  EXPECT_LT(time_of(planner, Op::broadcast, GiB), 1.35 * bytes / 165e9);
}

TEST(Auto, DoesNotTakeARingForShortBecauseMostOfItsBlocksAreEmpty) {
  for (const char* topology : {two_a2_servers, "{product: ascend-950, servers: 4}"}) {
    const Planner planner(team_of(topology));
    for (const Op op : {Op::allreduce, Op::reduce, Op::broadcast}) {
      for (const Bytes bytes : {4, 8}) {
        EXPECT_LT(time_of(planner, op, bytes), 1.25 * time_of(planner, op, bytes, "tree"))
            << topology << ' ' << name(op) << ' ' << bytes;
      }
    }
  }
}

TEST(Auto, EstimatesWhatTheSimulatorFinds) {
  const Planner planner(team_of(two_a2_servers, {.engine = Engine::host}));
  for (const Bytes bytes : {64 * KiB, 64 * MiB}) {
    const Collective collective = of_size(Op::allreduce, bytes, 16);
    for (const Candidate& candidate : planner.candidates(Calls(collective, 16)(0))) {
      const std::string& name = candidate.algorithm.name;
      if (name != "ring" && name != "hierarchical" && name != "braid") continue;
      const Seconds simulated = simulated_time(candidate.algorithm, planner.team(), collective);
      EXPECT_NEAR(candidate.estimate, simulated, 0.1 * simulated) << name << ' ' << bytes;
    }
  }
}

TEST(Auto, EstimatesVeryManyRoundsFromAPartOfThem) {
  const Planner planner(team_of("{product: atlas-800t-a2, servers: [2, 2]}", {.scratch = 2 * MiB}));
  for (const auto& [op, algorithm] :
       {std::pair(Op::allreduce, "ring"), std::pair(Op::allgather, "hierarchical"),
        std::pair(Op::alltoall, "pairwise")}) {
    const Collective collective = of_size(op, 1000 * MiB, 4);
    ASSERT_GE(scaled_sample_of(collective, planner.team()).scale, 16) << algorithm;
    const Call call = Calls(collective, 4)(0);
    const Algorithm chosen = planner.choose(call, algorithm).algorithm;
    const Seconds simulated = simulated_time(chosen, planner.team(), collective);
    EXPECT_NEAR(Estimator(planner.team(), call).time(chosen, planner.team().engine()), simulated,
                0.1 * simulated)
        << algorithm;
  }
}

TEST(Auto, EstimatesALongPipelineFromSomeOfItsTicks) {
  const Team team = team_of(two_a2_servers, {.engine = Engine::host});
  constexpr int chunks = 200'000;
  int copies = 0;
  const auto copy = [&](LaneScope& scope, int chunk) {
    const Bytes length = chunk == chunks - 1 ? KiB : MiB;
    scope.copy(Slice{Region::output, 0, length}, Slice{Region::input, 0, length});
    ++copies;
  };
  const auto timed = [&](const LaneScope::Branch& work) {
    AnalyticTimer timer(team, 0, Call{}, {}, team.engine(), never);
    LaneScope scope(timer, DataType::fp32, ReduceOp::sum);
    work(scope);
    return timer.elapsed();
  };
  const Seconds sampled =
      timed([&](LaneScope& s) { s.pipeline(chunks, {{{0, copy}, {2, copy}}}); });
  EXPECT_LT(copies, chunks / 4);
  const Seconds in_full = timed([&](LaneScope& scope) {
    for (int turn = 0; turn < 2 * chunks; ++turn) copy(scope, turn / 2);
  });
  EXPECT_NEAR(sampled / in_full, 1, 1e-9);
}

TEST(Auto, KnowsThatHashedFlowsSpreadOverTheUplinks) {
  const Planner planner(
      team_of("{product: atlas-800t-a2, servers: [8, 4, 8, 2, 8, 8], mesh: {bandwidth: 20GB/s},"
              " network: {servers_per_leaf: 2, oversubscription: 2, routing: ecmp}}"));
  EXPECT_LT(time_of(planner, Op::allreduce, 16 * MiB),
            1.25 * time_of(planner, Op::allreduce, 16 * MiB, "mesh+ring"));
}

// In each step of a pairwise AlltoAll, all ranks send the same distance. That many flows leave a
// leaf or a block, up to all of its ranks, and they share uplinks worth 4 and 8 NICs.
TEST(CostModels, BothSeeEveryTierOfSwitches) {
  constexpr int ranks = 64;
  constexpr Bytes block = 16 * MiB;
  const Team team(three_tier_cluster(ranks, Routing::balanced));
  // The typical-rank model takes the middle step for all. In it the 32 ranks of a block all send to
  // the other block, through uplinks as fast as 8 NICs. Their leaves alone would allow twice that.
  const Seconds expected = (ranks - 1) * (block / three_tier_nic) * 32 / 8;
  const Collective collective = of_size(Op::alltoall, ranks * block, ranks);
  const Call call = Calls(collective, ranks)(0);
  const Algorithm pairwise = algorithm_named("pairwise");
  const Seconds rough = Estimator(team, call).time(pairwise, team.engine());
  EXPECT_NEAR(rough / expected, 1, 0.01);

  // Ranks that are not held up run ahead of their step, so this model is compared with the
  // simulator.
  const Timed checked = checked_time({pairwise, rough}, team, call, team.engine());
  ASSERT_EQ(checked.checked, Checked::in_full);
  EXPECT_NEAR(checked.time / simulated_time(pairwise, team, collective), 1, 0.05);
}

TEST(Auto, HandsSmallCallsToTheVendorWhenTasksAreSubmittedOneByOne) {
  const Planner even(team_of(two_a2_servers, {.engine = Engine::host_ts}));
  EXPECT_TRUE(choice_for(even, Op::allreduce, 64 * KiB).prefer_vendor);
  const Planner uneven(
      team_of("{product: atlas-800t-a2, servers: [8, 4]}", {.engine = Engine::host_ts}));
  EXPECT_FALSE(choice_for(uneven, Op::allreduce, GiB).prefer_vendor);
}

TEST(Auto, SaysThatItChoosesForAnAlltoAllVWithoutItsCounts) {
  const Planner planner(team_of("{product: atlas-800t-a2}"));
  Collective uneven{Op::alltoallv};
  uneven.counts.assign(64, 32);
  EXPECT_THAT(planner.choose(Calls(uneven, 8)(0), "auto").reason, HasSubstr("an even 64 MiB"));
  EXPECT_EQ(choice_for(planner, Op::alltoall, KiB).reason, "the cost model's fastest");
}

TEST(Auto, AlsoHandsOverWhatHcclAlgoChoosesIfTheVendorRunsItFaster) {
  for (const char* topology : {two_a2_servers, "{product: atlas-800t-a2, servers: [8, 4]}"}) {
    const PlannerOptions options{.hccl_algo = "level0:NA;level1:ring"};
    const Planner ours(team_of(topology, {.engine = Engine::host_ts}), options);
    const Planner vendors(team_of(topology, {.engine = Engine::host}), options);
    for (const Bytes bytes : {64 * KiB, GiB}) {
      EXPECT_EQ(
          choice_for(ours, Op::allreduce, bytes).prefer_vendor,
          time_of(vendors, Op::allreduce, bytes, "stock") < time_of(ours, Op::allreduce, bytes))
          << topology << ' ' << bytes;
    }
  }
}

TEST(Auto, NeverSeesFaultsButACandidateDoes) {
  const Planner healthy(team_of("{product: atlas-800t-a2}", {.engine = Engine::host}));
  const Planner slow(
      team_of("{product: atlas-800t-a2, faults: [{link: [0, 1], bandwidth_factor: 0.25}]}",
              {.engine = Engine::host}));
  EXPECT_EQ(choice_for(slow, Op::allreduce, 256 * MiB).algorithm.name,
            choice_for(healthy, Op::allreduce, 256 * MiB).algorithm.name);

  const std::string weighted =
      slow.candidates(Calls(of_size(Op::allreduce, 256 * MiB, 8), 8)(0)).back().algorithm.name;
  EXPECT_EQ(weighted, "weighted:25/25/100/100/100/100/100/100");
  EXPECT_LT(2 * time_of(slow, Op::allreduce, 256 * MiB, weighted.c_str()),
            time_of(slow, Op::allreduce, 256 * MiB, "stock"));
}

TEST(Auto, RunsAnAlltoallForWhichStockHasTooFewChannels) {
  // Beside the lanes' 1,024 signals there are enough for 25 channels.
  const Planner planner(team_of("{product: atlas-800t-a3, servers: 4, limits: {signals: 1100}}"));
  EXPECT_THROW(choice_for(planner, Op::alltoall, MiB, "stock"), Unsupported);
  EXPECT_FALSE(choice_for(planner, Op::alltoall, MiB).prefer_vendor);
}

TEST(Auto, ReservesNoSignalsForLanesThatItCannotUse) {
  const Planner planner(team_of("{product: atlas-800t-a2, limits: {lanes: 100}}"));
  EXPECT_GT(time_of(planner, Op::allreduce, MiB), 0);
}

// The number of rounds would overflow an int.
TEST(Auto, RefusesACallOfBillionsOfRounds) {
  const Planner planner(team_of("{product: ideal, servers: 2}", {.scratch = 64}));
  for (const Op op : {Op::allreduce, Op::allgather, Op::broadcast, Op::alltoall}) {
    EXPECT_THAT([&] { choice_for(planner, op, 100 * GiB); },
                ThrowsMessage<Unsupported>(testing::AllOf(HasSubstr("no algorithm can run"),
                                                          HasSubstr("64 bytes is too small"))));
  }
}

TEST(Candidates, IncludeAPluginWhosePeerDoesNotExist) {
  for (const Rank distance : {0, 8}) {
    const auto run = [=](Fabric& fabric, const Team&, const Call& call) {
      fabric.write(Lane::main, fabric.rank() + distance, call.input.at(0), call.input.at(0));
    };
    const auto none = [](const Team&, const Call&) { return std::optional<std::string>(); };
    const Planner planner(team_of("{product: atlas-800t-a2}"),
                          {.extra = {{"astray", "", none, run}}});
    const Candidate last = planner.candidates(Calls({Op::allreduce, 1}, 8)(0)).back();
    EXPECT_EQ(last.algorithm.name, "astray");
    EXPECT_FALSE(last.obstacle);
    EXPECT_EQ(last.estimate, never);
  }
}

TEST(Stock, SeesTwo910ServersInAnyOrderOfRanks) {
  const Planner planner(team_of("{product: atlas-800, servers: 2}", {}, {0, 8, 9, 1}));
  EXPECT_EQ(choice_for(planner, Op::allreduce, KiB, "stock").algorithm.name, "hccl-mesh+rhd");
}

TEST(Determinism, StrictKeepsOneOrderForEverySizeAndOffset) {
  for (const char* yaml :
       {"{product: atlas-800t-a2, servers: [3, 3, 3]}", "{product: atlas-800t-a2, servers: [4, 2]}",
        "{product: ideal, servers: 5}"}) {
    const Planner planner(team_of(yaml, {.determinism = Determinism::strict}));
    for (const Op op : {Op::allreduce, Op::reduce_scatter, Op::reduce}) {
      std::vector<std::string> trees;
      for (const Bytes bytes : {Bytes{40}, 100 * KiB + 4, 600 * MiB}) {
        const verify::Proof proof = prove(choice_for(planner, op, bytes).algorithm, planner.team(),
                                          of_size(op, bytes, planner.team().size()));
        EXPECT_EQ(proof.determinism, Determinism::strict) << yaml << name(op) << bytes;
        trees.push_back(proof.tree);
      }
      EXPECT_THAT(trees, testing::Each(trees.front())) << yaml << name(op);
    }
  }
}

TEST(Determinism, IsTheDefaultOnA3AndThe950Only) {
  EXPECT_EQ(team_of("{product: atlas-800t-a3}").determinism(), Determinism::repeatable);
  EXPECT_EQ(team_of("{product: ascend-950}").determinism(), Determinism::repeatable);
  EXPECT_EQ(team_of("{product: atlas-800t-a2}").determinism(), Determinism::none);
}

TEST(Names, AreForgivingAndSuggestWhatWasMeant) {
  const Planner planner(team_of(two_a2_servers));
  EXPECT_EQ(choice_for(planner, Op::allreduce, KiB, "Halving_Doubling").algorithm.name, "rhd");
  EXPECT_EQ(choice_for(planner, Op::allreduce, KiB, "ring+nb").algorithm.name, "ring+nb");
  EXPECT_NO_THROW(Planner(planner.team(), {.preferred = "Auto"}));
  EXPECT_THAT([&] { choice_for(planner, Op::allreduce, KiB, "rnig"); },
              ThrowsMessage<InputError>(HasSubstr("did you mean 'ring'")));
  EXPECT_THAT([&] { choice_for(planner, Op::alltoall, KiB, "ring"); },
              ThrowsMessage<Unsupported>(HasSubstr("it has no alltoall")));
}

TEST(HcclAlgoSetting, PicksTheWayBetweenServers) {
  const auto chosen = [](const char* setting, Op op) {
    const Planner planner(team_of(two_a2_servers), {.hccl_algo = setting});
    return choice_for(planner, op, 64 * MiB).algorithm.name;
  };
  EXPECT_EQ(chosen("level0:NA; level1:H-D_R", Op::allreduce), "mesh+rhd");
  EXPECT_EQ(chosen("level0:NA;level1:pipeline", Op::allgather), "pipeline");
  const char* per_operator = "allreduce=level0:NA;level1:NB/others=level0:NA;level1:pairwise";
  EXPECT_EQ(chosen(per_operator, Op::allreduce), "mesh+nb");
  EXPECT_EQ(chosen(per_operator, Op::alltoall), "pairwise");
  EXPECT_EQ(chosen(per_operator, Op::broadcast), chosen("", Op::broadcast));

  for (const char* bad :
       {"level1:Ring", "ring", "level1:ring;level1:NB", "level7:ring",
        "level1:ring/allreduce=level1:NB", "barrier=level1:ring", "sequence{mesh,nhr}"}) {
    EXPECT_THAT([&] { chosen(bad, Op::allreduce); },
                ThrowsMessage<InputError>(HasSubstr("HCCL_ALGO")))
        << bad;
  }
}

constexpr const char* version_1_table = R"(version: 1
communicators:
  - product: "atlas-800t-a2"
    servers: [8, 8]
    rows:
      - {op: allreduce, from: 0 B, to: 1 MiB, algorithm: "nb", vendor: true}
      - {op: allreduce, from: 2 MiB, to: 1 GiB, algorithm: "ring"}
)";

TEST(Tuning, ATableDecidesTheSizesAndShapesThatItCovers) {
  const PlannerOptions options{.tuning_table = version_1_table, .tuning_file = "t.yaml"};
  const Planner planner(team_of(two_a2_servers), options);
  EXPECT_EQ(choice_for(planner, Op::allreduce, MiB).algorithm.name, "nb");
  EXPECT_TRUE(choice_for(planner, Op::allreduce, MiB).prefer_vendor);
  EXPECT_EQ(choice_for(planner, Op::allreduce, 2 * MiB).algorithm.name, "ring");
  EXPECT_FALSE(choice_for(planner, Op::allreduce, 2 * MiB).prefer_vendor);
  EXPECT_THAT(choice_for(planner, Op::allreduce, 2 * GiB).reason, HasSubstr("cost model"));
  const Planner other(team_of("{product: atlas-800t-a2}"), options);
  EXPECT_THAT(choice_for(other, Op::allreduce, MiB).reason, HasSubstr("cost model"));
}

TEST(Tuning, ATableSurvivesWritingWithItsNamesAsText) {
  TuningTable table = TuningTable::parse(version_1_table, "t.yaml");
  EXPECT_EQ(table.write(), version_1_table);
  table.sections[0].product = "a\"b\\c\n: {d}";
  EXPECT_EQ(TuningTable::parse(table.write(), "t.yaml").sections[0].product, "a\"b\\c\n: {d}");
}

TEST(Tuning, ABadTableIsRefusedWithItsLine) {
  const auto refuses = [](const std::string& good, const std::string& bad, const char* message) {
    std::string table = version_1_table;
    table.replace(table.find(good), good.size(), bad);
    EXPECT_THAT(
        [&] { Planner(team_of(two_a2_servers), {.tuning_table = table, .tuning_file = "t.yaml"}); },
        ThrowsMessage<InputError>(HasSubstr(message)));
  };
  refuses("version: 1", "version: 3", "t.yaml:1: this Plait reads tuning tables up to version 2");
  refuses("\"ring\"", "rnig", "t.yaml:7: unknown algorithm 'rnig'");
  refuses("from: 2 MiB", "from: 1 KiB", "t.yaml:7: its sizes overlap those of line 6");
  refuses("from: 2 MiB", "from: 2 GiB", "t.yaml:7: 'from' is above 'to'");
  refuses("vendor:", "vendr:", "did you mean 'vendor'");
}

}  // namespace
}  // namespace plait::trials
