// Random topologies, subgroups, buffers and calls. CTest fixes the seed.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "core/algorithms/shape.hpp"
#include "core/algorithms/trials.hpp"
#include "core/fabric/call.hpp"
#include "core/planner/planner.hpp"
#include "core/stock/stock.hpp"
#include "core/topology/load.hpp"

namespace plait::trials {
namespace {

int between(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}

template <class Value>
Value one_of(std::initializer_list<Value> values) {
  return values.begin()[between(0, static_cast<int>(values.size()) - 1)];
}

Team random_team(Count count) {
  const std::string product =
      one_of({"ideal, npus_per_server: 3", "atlas-800", "atlas-800t-a2", "atlas-200t-a2-box16",
              "atlas-800t-a3, servers_per_pod: 2", "ascend-950"});
  const Cluster cluster =
      parse_cluster("{product: " + product + ", servers: " + std::to_string(between(1, 4)) +
                    ", limits: {lanes: " + one_of({"32", "32", "1", "2", "3", "5"}) + "}}");
  std::vector<Rank> members;
  const int per_server = between(0, 3);
  for (Rank rank = 0; rank < cluster.ranks(); ++rank) {
    if (per_server == 0 || cluster.place(rank).device < per_server) members.push_back(rank);
  }
  if (per_server == 0 || between(0, 2) == 0) {
    std::shuffle(members.begin(), members.end(), std::mt19937(between(0, 1 << 20)));
  }
  if (per_server == 0) members.resize(std::min<std::size_t>(members.size(), between(1, 11)));

  TeamOptions options{.engine = one_of({Engine::host, Engine::host_ts}),
                      .determinism = one_of({Determinism::none, Determinism::repeatable}),
                      .roce_reduces = between(0, 3) > 0};
  if (between(0, 1) == 0) options.scratch = 4096 + count * between(1, 40);
  return Team(cluster, members, options);
}

Collective random_collective(int ranks, Count count) {
  const std::vector<Collective> all =
      every_operator(ranks, count, one_of({DataType::fp32, DataType::int8, DataType::int64}),
                     one_of({ReduceOp::sum, ReduceOp::sum, ReduceOp::min, ReduceOp::prod}));
  return all[between(0, static_cast<int>(all.size()) - 1)];
}

void check_both_ways(const Algorithm& algorithm, const Team& team, const Collective& collective) {
  testing::AssertionResult result = is_proved(algorithm, team, collective);
  if (result && collective.count < 5000) {
    result = runs_right(algorithm, team, collective, between(0, 1) == 1);
  }
  if (!result) RC_FAIL(result.message());
}

Count random_count() { return between(0, 1 << between(0, 24)); }

TEST(Properties, EveryAlgorithmIsRightOnAnyTeam) {
  EXPECT_TRUE(rc::check([] {
    const Count count = random_count();
    const Team team = random_team(count);
    const Collective collective = random_collective(team.size(), count);
    for (const Algorithm& algorithm : every_algorithm()) {
      if (serves(algorithm, team, collective) && between(0, 3) == 0) {
        check_both_ways(algorithm, team, collective);
      }
    }
  }));
}

// A name that docs/algorithms.md offers, but that `auto` does not try.
std::string random_name(const Team& team) {
  if (between(0, 5) == 0) return one_of({"hccl-ahc", "hccl-aiv", "hccl-barrier-mesh"});
  if (between(0, 5) == 0) {
    std::string name = "weighted:" + std::to_string(between(1, 9));
    for (int owner = 1; owner < team.shape().islands.smallest; ++owner) {
      name += "/" + std::to_string(between(0, 9));
    }
    return name;
  }
  std::string name = one_of({"", "hccl-"});
  for (int levels = between(1, 3); levels > 0; --levels) {
    name += one_of({"ring", "double-ring", "mesh", "one-shot", "star", "rhd", "doubling", "nhr",
                    "nb", "bruck", "radix", "tree"});
    name += levels > 1 ? "+" : one_of({"", "-wide"});
  }
  return name;
}

TEST(Properties, EveryNameThatUsersCanComposeIsRight) {
  EXPECT_TRUE(rc::check([] {
    const Count count = random_count();
    const Team team = random_team(count);
    const Collective collective = random_collective(team.size(), count);
    for (int attempt = 0; attempt < 8; ++attempt) {
      Algorithm algorithm = any_algorithm_named(random_name(team));
      if (algorithm.in_chunks) algorithm = algorithm.in_chunks(one_of({1, 4}));
      if (serves(algorithm, team, collective)) check_both_ways(algorithm, team, collective);
    }
  }));
}

// Each rank plans from its own call, as in libhccl.so.
TEST(Properties, RanksThatPlanAloneAgree) {
  EXPECT_TRUE(rc::check([] {
    const Count count = random_count();
    const Team team = random_team(count);
    const Collective collective = random_collective(team.size(), count);
    const std::string wanted = one_of({"auto", "stock"});
    const Calls calls(collective, team.size());
    std::vector<Choice> choices;
    for (const Rank rank : {0, team.size() - 1}) {
      choices.push_back(Planner(team).choose(calls(rank), wanted));
    }
    RC_ASSERT(choices[0].prefer_vendor == choices[1].prefer_vendor);

    Algorithm mixed = choices[0].algorithm;
    mixed.run = [&](Fabric& fabric, const Team& on, const Call& call) {
      choices[fabric.rank() % 2].algorithm.run(fabric, on, call);
    };
    check_both_ways(mixed, team, collective);
  }));
}

}  // namespace
}  // namespace plait::trials
