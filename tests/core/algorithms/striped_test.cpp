// `striped` uses recursive doubling only where a rank carries several stripes. That takes more
// servers than matrix_test.cpp has.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

#include "core/algorithms/trials.hpp"

namespace plait::trials {
namespace {

constexpr std::array striped_ops{Op::allgather, Op::reduce_scatter, Op::scatter};

class StripedServers : public testing::TestWithParam<int> {};

TEST_P(StripedServers, IsProvedAndMovesTheRightData) {
  const std::string yaml =
      fmt::format("{{product: atlas-800t-a2, servers: [{}]}}",
                  fmt::join(std::vector(GetParam(), 2 + GetParam() % 2), ", "));
  int trials = 0;
  // In any order, in a fixed one, with sums made locally, and in several rounds.
  for (const TeamOptions& options : {TeamOptions{},
                                     {.determinism = Determinism::repeatable},
                                     {.roce_reduces = false},
                                     {.scratch = 8192}}) {
    const Team team = team_of(yaml, options);
    for (const Op op : striped_ops) {
      for (const int chunks : {1, 3}) {
        const Algorithm algorithm = algorithm_named("striped").in_chunks(chunks);
        const Collective collective{.op = op, .count = 211, .root = team.size() / 2};
        ASSERT_TRUE(serves(algorithm, team, collective));
        ASSERT_TRUE(is_proved(algorithm, team, collective));
        ASSERT_TRUE(runs_right(algorithm, team, collective, ++trials % 3 == 0));
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Counts, StripedServers, testing::Values(5, 6, 10, 13, 16, 24),
                         testing::PrintToStringParamName());

TEST(StripedScatter, TakesUnevenServersWithAnyRoot) {
  const Team team = team_of("{product: atlas-800t-a2, servers: [3, 1, 8, 2, 2, 5, 1, 4, 3]}");
  for (const Rank root : {0, 3, 7, 28}) {
    for (const int chunks : {1, 2, 20}) {
      const Algorithm algorithm = algorithm_named("striped").in_chunks(chunks);
      const Collective collective{.op = Op::scatter, .count = 5003, .root = root};
      EXPECT_TRUE(is_proved(algorithm, team, collective));
      EXPECT_TRUE(runs_right(algorithm, team, collective, chunks == 2));
    }
  }
}

}  // namespace
}  // namespace plait::trials
