// The breakdown of a step, and the same step with slow NPUs, more replicas or other jobs.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "plait/error.hpp"
#include "replay/jobs.hpp"
#include "replay/replicas.hpp"
#include "replay/step_rows.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Members = std::vector<std::vector<Rank>>;

Step scaled(const std::string& yaml, int replicas) {
  return with_replicas({step_in(yaml)}, replicas).step;
}

TEST(Breakdown, GivesEachKindOfTrafficWhatItAddsToTheStep) {
  // The data group's 3 ms run beside 2 ms of compute, and the tensor group's 1 ms beside nothing.
  const StepTimes times = play(R"(
ranks: 4
groups: {tp: consecutive:2, second: {layout: strided:2, kind: data}}
steps:
- {idle: 5ms}
- {op: sendrecv, bytes: 25MB, group: tp, name: first}
- {op: sendrecv, bytes: 75MB, group: second, stream: side, after: first}
- {compute: 2ms})");
  const Json row = step_row({}, {.compute_low = 0.9, .compute_high = 1.5}, times);
  const std::map<std::string, double> expected{{"compute", 2}, {"tensor", 1}, {"context", 0},
                                               {"expert", 0},  {"data", 1},   {"pipeline", 0},
                                               {"other", 0},   {"bubble", 5}};
  for (const auto& [part, ms] : expected)
    EXPECT_NEAR(row.at("breakdown_ms").at(part), ms, 1e-4) << part;
  EXPECT_NEAR(row.at("low_ms"), 9 - 0.1 * 7, 1e-4);
  EXPECT_NEAR(row.at("high_ms"), 9 + 0.5 * 7, 1e-4);
  ASSERT_EQ(times.timeline.size(), 4);
  EXPECT_NEAR(std::ranges::count(times.timeline[0].compute, Activity::computing), 1000 * 2 / 9.0,
              1);
}

TEST(Breakdown, OfAModelHasItsRatesAndMemory) {
  const ModelFigures model{
      .parameters = 5,
      .tokens = 4000,
      .flops = 1e12,
      .peak_flops = 1e12,
      .memory = {{{"weights", 3.0 * GiB}, {"activations", 2.0 * GiB}}, 4.0 * GiB}};
  const Json row = step_row({}, {.model = model}, play("{ranks: 2, steps: [{compute: 2s}]}"));
  EXPECT_DOUBLE_EQ(row.at("tokens_per_s_per_npu"), 1000);
  EXPECT_DOUBLE_EQ(row.at("mfu_percent"), 25);
  EXPECT_DOUBLE_EQ(row.at("memory_GiB"), 5);
  EXPECT_EQ(row.at("fits"), false);
}

TEST(Compute, MayDifferByRank) {
  const StepTimes times = play("{ranks: 2, steps: [{compute: [1ms, 4ms]}, {compute: [4ms, 1ms]}]}");
  EXPECT_NEAR(times.step, 5e-3, 1e-9);
}

TEST(Compute, OfASlowNpuHoldsUpOnlyItsGroup) {
  const auto with_last = [](const std::string& group) {
    return play(
        "{ranks: 4, groups: {pairs: consecutive:2, a: {ranks: 0-1}, b: {ranks: 2-3}}, steps: "
        "[{idle: 1ms}, {compute: 1ms},"
        " {op: sendrecv, bytes: 25MB, group: pairs}, {idle: 10ms, group: " +
            group + "}]}",
        "{product: ideal, servers: 4, network: {latency: 0}, faults: [{npu: 0, compute_factor: "
        "0.25}]}");
  };
  EXPECT_NEAR(with_last("a").step, 16e-3, 1e-6);
  EXPECT_NEAR(with_last("b").step, 13e-3, 1e-6);
  EXPECT_NEAR(with_last("b").compute, 4e-3, 1e-9);
}

TEST(Calls, TakeTheirOwnEngine) {
  const auto time = [](const std::string& entry, std::optional<Engine> engine) {
    return play(step_in("{ranks: 8, steps: [{op: allreduce, bytes: 1KiB" + entry + "}]}"),
                "product: atlas-800t-a2", {.algorithm = "stock", .engine = engine})
        .step;
  };
  EXPECT_EQ(time(", engine: aiv", Engine::host), time("", Engine::aiv));
  EXPECT_NE(time("", Engine::host), time("", Engine::aiv));
}

TEST(Calls, ThatAreFoldedTakeAsLongAsOneAfterTheOther) {
  // The two pairs share a leaf's one uplink, so each call takes 2 ms.
  const std::string narrow =
      "{product: ideal, servers: 4, network: {latency: 0, servers_per_leaf: 2, oversubscription: "
      "2}}";
  const std::string groups =
      "{ranks: 4, groups: {pairs: strided:2, one: {ranks: '0,2'}}, steps: [{op: sendrecv, bytes: "
      "25MB, calls: 7, ";
  const Step both = step_in(groups + "group: pairs}]}");
  EXPECT_NEAR(play(both, narrow).step, 14e-3, 1e-6);
  EXPECT_NEAR(play(both, narrow).traffic.at(0).calls, 7, 1e-9);
  EXPECT_NEAR(play(unfolded(both, 14).value(), narrow).step, 14e-3, 1e-6);
  EXPECT_FALSE(unfolded(both, 13));
  EXPECT_NEAR(play(groups + "group: one}]}", narrow).step, 7e-3, 1e-6);
  EXPECT_NEAR(play(groups + "group: one, at_once: pairs}]}", narrow).step, 14e-3, 1e-6);
}

TEST(Calls, WithAHeadStartSaveTheirLaunch) {
  const std::string before = "{ranks: 8, steps: [{compute: 1ms}, {op: allreduce, bytes: 1MiB";
  for (const bool exact : {false, true}) {
    const Seconds plain = play(before + "}]}", "product: atlas-800t-a2", exact).step;
    EXPECT_NEAR(play(before + ", head_start: 2us}]}", "product: atlas-800t-a2", exact).step,
                plain - 2e-6, 1e-8)
        << exact;
  }
}

// Two stages, each of two replicas of two tensor-parallel ranks.
constexpr const char* hybrid = R"(
ranks: 8
groups: {tensor: consecutive:2, data: strided:2:2, pipeline: strided:4, last: {ranks: 4-7}}
steps:
- {compute: [1ms, 2ms, 3ms, 4ms], group: last}
- {op: allgather, bytes: 1200, group: tensor}
- {op: sendrecv, bytes: 1200, group: pipeline}
- {op: reduce_scatter, bytes: 1200, group: data}
- {op: allreduce, bytes: 4})";

TEST(Replicas, KeepTheOrderOfTheRanksAndTheSizeOfTheGradients) {
  const Step step = scaled(hybrid, 3);
  EXPECT_EQ(step.ranks, 12);
  const auto members = [&](int action) { return step.actions.at(action)->groups->members; };
  EXPECT_EQ(members(0), (Members{{6, 7, 8, 9, 10, 11}}));
  EXPECT_THAT(step.actions[0]->compute_by_rank, ElementsAre(1e-3, 2e-3, 3e-3, 4e-3, 1e-3, 2e-3));
  EXPECT_EQ(members(1), (Members{{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}, {10, 11}}));
  EXPECT_EQ(members(2), (Members{{0, 6}, {1, 7}, {2, 8}, {3, 9}, {4, 10}, {5, 11}}));
  EXPECT_EQ(members(3), (Members{{0, 2, 4}, {1, 3, 5}, {6, 8, 10}, {7, 9, 11}}));
  EXPECT_EQ(step.actions[3]->collective->count, 1200 / 4 / 3);
  EXPECT_EQ(members(4).at(0).size(), 12);
}

TEST(Replicas, ShrinkWithoutTheWorkOfThoseThatGo) {
  EXPECT_EQ(scaled(hybrid, 1).actions.at(2)->groups->members, (Members{{0, 2}, {1, 3}}));
  const Step step = scaled(
      "{ranks: 2, groups: {one: {ranks: 1}}, steps: [{compute: 9ms, group: one, name: a},"
      " {compute: 1ms, after: a}, {op: allreduce, bytes: 1MB}]}",
      1);
  EXPECT_NEAR(play(step).step, 1e-3, 1e-6);
}

TEST(Replicas, OfUnnamedGroupsAreTheReducingOnesThatLieFurthestApart) {
  const Step step = scaled(R"(
ranks: 4
groups: {a: consecutive:2, b: strided:2}
steps:
- {op: allreduce, bytes: 50MB, group: a, algo: ring}
- {op: allreduce, bytes: 25MB, group: b, algo: ring}
- {op: allreduce, bytes: 4})",
                           4);
  EXPECT_NEAR(play(step).step, 2e-3 + 2 * 0.75e-3, 1e-6);
}

TEST(Replicas, CopyExpertGroupsAndKeepASequencesRanksTogether) {
  const std::string experts =
      "{ranks: 4, groups: {expert: consecutive:2, dp: consecutive:4, edp: strided:2}, steps:"
      " [{op: alltoall, bytes: 64, group: expert}, {op: allreduce, bytes: 64, group: dp}, {op: "
      "allreduce, bytes: 64, group: edp}]}";
  EXPECT_EQ(scaled(experts, 6).actions[0]->groups->members, (Members{{0, 1}, {2, 3}, {4, 5}}));
  EXPECT_EQ(scaled(experts, 6).actions[2]->groups->members, (Members{{0, 2, 4}, {1, 3, 5}}));
  EXPECT_THAT([&] { scaled(experts, 5); },
              ThrowsMessage<InputError>(HasSubstr("groups like 'expert'")));
  EXPECT_EQ(
      scaled("{ranks: 4, groups: {cp: consecutive:2, dp_cp: consecutive:4}, steps:"
             " [{op: allgather, bytes: 64, group: cp}, {op: allreduce, bytes: 64, group: dp_cp}]}",
             3)
          .ranks,
      6);
}

std::vector<JobTimes> share_an_uplink(const std::string& first, const std::string& second) {
  const Cluster cluster = parse_cluster(
      "{product: ideal, servers: 4, network: {latency: 0, servers_per_leaf: 2, oversubscription: "
      "2}}");
  const auto placed = [](const std::string& steps, std::vector<Rank> ranks) {
    return shared(placed_on(ranks, workload_of(step_in("{ranks: 2, steps: [" + steps + "]}")), 4));
  };
  return JobMix(std::vector{placed(first, {0, 2}), placed(second, {1, 3})}, cluster, {}).run();
}

TEST(Jobs, TheShorterIsRepeatedForAsLongAsTheLongerRuns) {
  // Were the short one sent only once, the long one would take 11 ms.
  const std::vector<JobTimes> jobs =
      share_an_uplink("{op: sendrecv, bytes: 262.5MB}", "{op: sendrecv, bytes: 25MB}");
  EXPECT_NEAR(jobs[0].alone.step, 10.5e-3, 1e-6);
  EXPECT_NEAR(jobs[0].together.step, 21e-3, 1e-5);
  EXPECT_NEAR(jobs[1].alone.step, 1e-3, 1e-6);
  EXPECT_NEAR(jobs[1].together.step, 2e-3, 1e-5);
  EXPECT_EQ(jobs[1].steps, 10);
}

TEST(Jobs, AStepTogetherIsTheMeanOverTheRepetitions) {
  // The long job's send shares the uplink with only the first of the nine short steps.
  const std::vector<JobTimes> jobs = share_an_uplink(
      "{op: sendrecv, bytes: 25MB}, {compute: 8.5ms}", "{op: sendrecv, bytes: 25MB}");
  EXPECT_NEAR(jobs[0].together.step, 10.5e-3, 1e-5);
  EXPECT_NEAR(jobs[0].together.exposed, 2e-3, 1e-5);
  EXPECT_NEAR(jobs[1].together.step, 10e-3 / 9, 1e-5);
}

TEST(Jobs, OneThatIsFarTooShortIsRefused) {
  EXPECT_THAT([] { share_an_uplink("{compute: 100s}", "{compute: 1us}"); },
              ThrowsMessage<InputError>(HasSubstr("too much to simulate")));
}

}  // namespace
}  // namespace plait::replay
