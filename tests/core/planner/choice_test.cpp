// The planner's choices, against the simulator's times.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

#include "backend_sim/simulation.hpp"
#include "core/algorithms/trials.hpp"
#include "core/base/arithmetic.hpp"
#include "core/planner/planner.hpp"
#include "core/planner/selection.hpp"
#include "core/topology/bound.hpp"

#include "core/stock/stock.hpp"

namespace plait::trials {
namespace {

struct Situation {
  std::string topology;
  Op op;
  Bytes bytes;
  Rank root = 0;
};

std::ostream& operator<<(std::ostream& out, const Situation& situation) {
  return out << fmt::format("{}, {} of {} bytes, root {}", situation.topology, name(situation.op),
                            situation.bytes, situation.root);
}

// One call on one team, which can be planned and simulated.
struct Trial {
  explicit Trial(const Situation& situation)
      : planner(team_of(situation.topology)),
        collective{.op = situation.op, .count = count_of(situation), .root = situation.root},
        calls(collective, planner.team().size()) {}

  Count count_of(const Situation& situation) const {
    const Op op = situation.op;
    const bool whole = op == Op::allreduce || op == Op::broadcast || op == Op::reduce;
    return std::max<Count>(1, situation.bytes / 4 / (whole ? 1 : planner.team().size()));
  }
  Choice choice(std::string_view wanted = "auto") const { return planner.choose(calls(0), wanted); }
  Seconds time(const Algorithm& algorithm, Detour detour = Detour::none) const {
    const Team team = planner.team().with(detour);
    return sim::run(
               {.team = team,
                .calls = calls,
                .schedule = [&](Rank rank) { return record(algorithm, team, rank, calls(rank)); },
                .uniform = algorithm.uniform})
        .time;
  }
  Seconds time(std::string_view wanted) const {
    return time(choice(wanted).algorithm,
                wanted == "stock" ? stock_detour(planner.team(), calls(0)) : Detour::none);
  }

  Planner planner;
  Collective collective;
  Calls calls;
};

// Even, uneven and oversubscribed shapes in turn. The standard fixes the engine's numbers, but not
// those of its distributions.
Situation random_situation(unsigned seed) {
  std::mt19937 engine(seed);
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(engine() % (high - low + 1));
  };
  constexpr std::array<std::pair<const char*, int>, 7> products{{{"atlas-800t-a2", 8},
                                                                 {"atlas-800t-a2", 8},
                                                                 {"atlas-800t-a2", 8},
                                                                 {"atlas-200t-a2-box16", 16},
                                                                 {"atlas-800t-a3", 16},
                                                                 {"ascend-950", 8},
                                                                 {"atlas-800", 8}}};
  constexpr std::array ops{Op::allreduce, Op::allgather, Op::reduce_scatter, Op::alltoall,
                           Op::broadcast, Op::reduce,    Op::scatter};
  const auto [product, full] = products.at(between(0, products.size() - 1));
  std::vector<int> servers(between(2, 40 / full), full);
  int ranks = 0;
  for (int& npus : servers) ranks += npus = seed % 3 == 1 ? between(1, full) : full;

  std::string topology =
      fmt::format("product: {}, servers: [{}]", product, fmt::join(servers, ", "));
  if (seed % 3 == 2) {
    const std::string_view kind = product;
    if (kind == "atlas-800t-a3" || kind == "ascend-950") topology += ", servers_per_pod: 1";
    const int oversubscription = between(2, 8);
    topology += fmt::format(", network: {{servers_per_leaf: 1, oversubscription: {}, routing: {}}}",
                            oversubscription, between(0, 2) == 0 ? "ecmp" : "balanced");
  }
  return {"{" + topology + "}", ops.at(between(0, ops.size() - 1)), Bytes{1} << between(10, 27),
          between(0, ranks - 1)};
}

std::vector<Situation> situations() {
  std::vector<Situation> all{{"{product: atlas-800t-a2, servers: [8, 1]}", Op::allreduce, 8 * MiB},
                             {"{product: atlas-800t-a2, servers: [8, 6, 8],"
                              " network: {servers_per_leaf: 1, oversubscription: 8}}",
                              Op::broadcast, 128 * MiB, 2}};
  for (unsigned seed = 0; seed < 42; ++seed) all.push_back(random_situation(seed));
  return all;
}

class Choosing : public testing::TestWithParam<Situation> {};

TEST_P(Choosing, AutoIsNearTheBestAndWhatIsDeployedNearStock) {
  const Trial trial(GetParam());
  const Choice choice = trial.choice();
  const Seconds time = trial.time(choice.algorithm);
  for (const Candidate& candidate : trial.planner.candidates(trial.calls(0))) {
    if (candidate.obstacle) continue;
    EXPECT_LE(time, 1.2 * trial.time(candidate.algorithm))
        << choice.algorithm.name << " against " << candidate.algorithm.name;
  }
  // On these products Plait and the vendor use the same engine, so the two times compare directly.
  const double gain = trial.time("stock") / time;
  if (choice.prefer_vendor) {
    EXPECT_LE(gain, 1.05);
  } else {
    EXPECT_GE(gain, 0.97);
  }
}

TEST_P(Choosing, TheModelOfAllRanksIsNearTheSimulator) {
  const Trial trial(GetParam());
  const Team team = trial.planner.team().with(stock_detour(trial.planner.team(), trial.calls(0)));
  const EngineCosts& costs = team.cluster().product().device.costs(team.engine());
  const Algorithm stock = trial.choice("stock").algorithm;
  const Timed timed = checked_time({stock, 0}, team, trial.calls(0), team.engine());
  ASSERT_EQ(timed.checked, Checked::in_full);
  EXPECT_NEAR(std::max(timed.time, costs.launch + costs.shortest) / trial.time("stock"), 1, 0.05);
}

TEST_P(Choosing, TheLastRankChoosesAsTheFirst) {
  const Trial first(GetParam());
  const Trial last(GetParam());
  const Rank rank = last.calls.ranks() - 1;
  const Choice own = last.planner.choose(last.calls(rank));
  EXPECT_EQ(own.algorithm.name, first.choice().algorithm.name);
  EXPECT_EQ(own.prefer_vendor, first.choice().prefer_vendor);
  EXPECT_EQ(first.time(own.algorithm), first.time("auto"));
}

INSTANTIATE_TEST_SUITE_P(Shapes, Choosing, testing::ValuesIn(situations()));

// Plait gains less over stock on two servers than on any other number, so this is the hardest case.
TEST(AgainstStock, GainsATenthOnTwoServers) {
  for (const Op op : {Op::allgather, Op::reduce_scatter, Op::alltoall}) {
    double logarithms = 0;
    int sizes = 0;
    for (Bytes bytes = 64 * KiB; bytes <= GiB; bytes *= 2, ++sizes) {
      const Trial trial({"{product: atlas-800t-a2, servers: 2}", op, bytes});
      logarithms += std::log(trial.time("stock") / trial.time("auto"));
    }
    EXPECT_GE(std::exp(logarithms / sizes), 1.10) << name(op);
  }
}

TEST(AgainstStock, AnAlltoAllVGetsNoCreditForChunksThatItCannotHave) {
  Trial trial({"{product: atlas-800t-a3, servers: [16, 1]}", Op::alltoall, 16 * MiB});
  trial.calls =
      Calls({.op = Op::alltoallv, .counts = std::vector(17UL * 17, trial.collective.count)}, 17);
  EXPECT_GE(trial.time("stock") / trial.time("auto"), 0.97);
}

TEST(ManyServers, SharesComeNearTheBound) {
  for (const Op op : {Op::allgather, Op::reduce_scatter, Op::scatter}) {
    // About 1 GiB in aligned shares, against the bound at the rates that transfers achieve.
    const Trial trial(
        {"{product: atlas-800t-a2, servers: 383, mesh: {peak: unknown}, network: {peak: unknown}}",
         op, 383 * 8 * 342 * KiB});
    const Team& team = trial.planner.team();
    EXPECT_LT(trial.time("auto"),
              1.3 * lower_bound(team.cluster(), team.members(), trial.collective))
        << name(op);
  }
}

}  // namespace
}  // namespace plait::trials
