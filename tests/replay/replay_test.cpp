#include "replay/replay.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "plait/error.hpp"
#include "replay/step_file.hpp"
#include "replay/step_graph.hpp"
#include "steps.hpp"

namespace plait::replay {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The send takes 100 ms, within a factor of 2. The rest is the user's own numbers.
TEST(Replay, HasARangeInWhichOnlyCollectivesVary) {
  const std::string topology =
      "{product: atlas-800t-a2, servers: [1, 1], network: {bandwidth: {value: 0.1GB/s, spread: 2}}";
  const auto range = [](const std::string& steps, const std::string& cluster) {
    const Confidence found =
        play("{ranks: 2, groups: {a: {ranks: 0-1}}, steps: [" + steps + "]}", cluster).confidence;
    return std::pair(std::lround(found.low * 1e3), std::lround(found.high * 1e3));
  };
  const std::string send = "{op: sendrecv, bytes: 10MB, group: a";
  EXPECT_EQ(range("{compute: 1s}, " + send + "}", topology + "}"), std::pair(1050L, 1200L));
  EXPECT_EQ(range(send + ", stream: s}, {compute: 150ms}", topology + "}"), std::pair(150L, 200L));
  EXPECT_EQ(range(send + "}", topology + ", faults: [{npu: 1, late_by: 2s}]}"),
            std::pair(2050L, 2200L));
}

TEST(Replay, MatchesStepsWorkedOutOnPaper) {
  struct Case {
    const char* steps;
    double step_ms;
    double exposed_ms;
  };
  const std::vector<Case> cases{
      {"{compute: 2ms}, {SEND, group: a}, {compute: 1ms}", 4, 1},
      // Hidden behind compute, and then only in part.
      {"{SEND, group: a, stream: s}, {compute: 2ms}", 2, 0},
      {"{compute: 1ms, name: x}, {SEND, group: a, stream: s, after: x, name: y}, {compute: 0.25ms},"
       "{compute: 1ms, after: y}",
       3, 0.75},
      // Two flows share rank 1's NIC, and two others share nothing.
      {"{SEND, group: a}, {SEND, group: b, stream: s}", 2, 2},
      {"{SEND, group: a}, {SEND, group: c, stream: s}", 1, 1},
      // Streams and names match in any letter case.
      {"{compute: 1ms, stream: Main}, {compute: 1ms, name: X}, {compute: 1ms, stream: s, after: x}",
       3, 0},
      // A repeat's name is that of its last step alone.
      {"{repeat: 2, name: x, steps: [{compute: 1ms}]}, {compute: 1ms, stream: s, after: x}", 3, 0},
      // The second starts when the first is half done.
      {"{SEND, group: a, stream: s}, {compute: 0.5ms}, {SEND, group: b}", 2, 1.5},
      // A collective waits for its latest rank, and `after` reaches across ranks.
      {"{compute: 3ms, group: c}, {SEND, group: b}", 4, 1},
      {"{compute: 3ms, group: c, name: x}, {compute: 1ms, group: a, after: x}", 4, 0},
      {"{repeat: 3, name: x, steps: [{repeat: 2, steps: [{compute: 1ms, group: c}]}]},"
       "{repeat: 2, after: x, steps: [{SEND, group: a}]}",
       8, 2},
  };
  for (const auto& [written, step_ms, exposed_ms] : cases) {
    std::string steps = written;
    for (auto at = steps.find("SEND"); at != std::string::npos; at = steps.find("SEND")) {
      steps.replace(at, 4, "op: sendrecv, bytes: 25MB");
    }
    const StepTimes times =
        play("{ranks: 4, groups: {a: {ranks: 0-1}, b: {ranks: [2, 1]}, c: {ranks: 2-3}}, steps: [" +
             steps + "]}");
    EXPECT_NEAR(times.step * 1e3, step_ms, 1e-3) << written;
    EXPECT_NEAR(times.exposed * 1e3, exposed_ms, 1e-3) << written;
  }
}

std::shared_ptr<const Operation> computing(Seconds time) {
  return std::make_shared<const Operation>(Operation{.compute = time});
}

// As an importer would build it: no streams or names, and other compute on each rank.
TEST(Workload, RunsByItsEdgesAlone) {
  const auto send = std::make_shared<const Operation>(Operation{
      .collective = std::make_shared<const Collective>(Collective{Op::sendrecv, 25'000'000 / 4})});
  Workload workload(3);
  const NodeId quick = workload.add({computing(1e-3), {0}});
  const NodeId slow = workload.add({computing(4e-3), {1}});
  const NodeId first = workload.add({send, {0, 2}, {quick}});
  const NodeId second = workload.add({send, {1, 2}, {slow}});
  workload.add({computing(2e-3), {2}, {second, first}});
  const StepTimes times = Replay(shared(std::move(workload)), parse_cluster(flat), {}).run();
  EXPECT_NEAR(times.step, 4e-3 + 1e-3 + 2e-3, 1e-6);
  EXPECT_NEAR(times.exposed, 1e-3, 1e-6);
}

TEST(Workload, RefusesANodeThatCouldNeverRun) {
  Workload workload(2, "job.trace");
  const auto refusal = [](const char* words) {
    return ThrowsMessage<InputError>(HasSubstr(words));
  };
  EXPECT_THAT(([&] { workload.add({computing(1), {0}, {0}}); }),
              refusal("does not come before it"));
  EXPECT_THAT(([&] { workload.add({computing(1), {2}}); }), refusal("on rank 2"));
  EXPECT_THAT(([&] { workload.add({computing(1), {}}); }), refusal("job.trace"));
  EXPECT_TRUE(workload.nodes().empty());
}

TEST(Replay, LatenessSpreadsOnlyToTheRanksThatWaitForIt) {
  const auto step_ms = [](const char* last) {
    return 1e3 * play(fmt::format("{{ranks: 4, groups: {{a: {{ranks: 0-1}}, b: {{ranks: 2-3}}, c: "
                                  "{{ranks: 1}}, d: {{ranks: 2}}}},"
                                  " steps: [{{compute: 1ms}}, {{compute: 1ms, group: a, name: x}}, "
                                  "{{compute: 5ms, {}}}]}}",
                                  last),
                      "{product: ideal, servers: 4, faults: [{npu: 0, late_by: 3ms}]}")
                     .step;
  };
  EXPECT_NEAR(step_ms("group: c, after: x"), 1 + 1 + 5, 1e-3);
  EXPECT_NEAR(step_ms("group: d, after: x"), 3 + 1 + 1 + 5, 1e-3);
  EXPECT_NEAR(step_ms("group: b"), 1 + 5, 1e-3);
}

TEST(Replay, ALateNpuComputesLateAndADeadOneNotAtAll) {
  const auto with = [](const char* fault, const char* then) {
    return play(
        fmt::format("{{ranks: 4, groups: {{a: {{ranks: 0-1}}, b: {{ranks: 2-3}}}},"
                    " steps: [{{compute: 5ms}}, {{op: sendrecv, bytes: 25MB, group: {}}}]}}",
                    then),
        fmt::format("{{product: ideal, servers: 4, network: {{latency: 0}}, faults: [{}]}}",
                    fault));
  };
  const StepTimes held_up = with("{npu: 1, late_by: 0.5ms}", "a");
  EXPECT_NEAR(held_up.step, 6.5e-3, 1e-6);
  EXPECT_NEAR(held_up.exposed, 1e-3, 1e-6);
  EXPECT_NEAR(with("{npu: 1, late_by: 0.5ms}", "b").step, 6e-3, 1e-6);
  EXPECT_NEAR(with("{npu: 1, down_at: 5.5ms}", "b").step, 6e-3, 1e-6);
  EXPECT_THAT([&] { with("{npu: 1, down_at: 2ms}", "b"); },
              ThrowsMessage<JobFailure>(HasSubstr("npu 1 went down at 2 ms")));
}

TEST(Replay, AFailureNamesTheRanksThatCannotFinish) {
  const std::string step =
      "{ranks: 6, groups: {a: {ranks: 0-1}, b: {ranks: 1-2}}, steps: [{compute: 1ms},"
      " {op: sendrecv, bytes: 25MB, group: a}, {op: sendrecv, bytes: 25MB, group: b}]}";
  EXPECT_THAT(
      [&] { play(step, "{product: ideal, servers: 6, faults: [{nic: 0, down_at: 1.5ms}]}"); },
      ThrowsMessage<JobFailure>(testing::EndsWith("cannot finish the step: 0-2")));
}

TEST(Replay, CountsComputeOnSeveralStreamsAtOnceOnce) {
  const StepTimes times = play(
      "{ranks: 2, steps: [{compute: 1ms, name: x}, {compute: 2ms}, {compute: 0.5ms, stream: s},"
      " {compute: 3ms, stream: s, after: x}, {op: sendrecv, bytes: 25MB, stream: s},"
      " {compute: 1ms, stream: s}]}");
  EXPECT_NEAR(times.step, 6e-3, 1e-6);
  EXPECT_NEAR(times.compute, 5e-3, 1e-9);
}

TEST(Replay, SaysWhatOverlapsWillCostBeforeItSimulatesThem) {
  const auto cost_of_repeats = [](int repeats, const char* stream) {
    const Step step =
        parse_step(fmt::format("{{ranks: 8, steps: [{{repeat: {}, steps: [{{op: alltoall, bytes: "
                               "8MiB}}, {{op: alltoall, bytes: 8MiB, stream: {}}}]}}]}}",
                               repeats, stream),
                   "step.yaml");
    const Cluster cluster = parse_cluster(flat);
    Seconds told = 0;
    Replay(shared(workload_of(step)), cluster, {}).run(nullptr, [&](const HostUsage& cost) {
      told = cost.processor;
    });
    return told;
  };
  EXPECT_EQ(cost_of_repeats(10, "main"), 0);
  EXPECT_NEAR(cost_of_repeats(10, "side") / cost_of_repeats(2, "side"), 5, 0.01);
}

TEST(Replay, StopsLookingForOverlapsThatKeepGrowing) {
  // Contention delays the short stream, which then overlaps more of the long one.
  const Step step = parse_step(
      "{ranks: 2, steps: [{repeat: 100, steps: [{op: sendrecv, bytes: 25MB},"
      " {op: sendrecv, bytes: 5MB, stream: side}]}]}",
      "step.yaml");
  const Cluster cluster = parse_cluster(flat);
  int passes = 0;
  const StepTimes times =
      Replay(shared(workload_of(step)), cluster, {}).run(nullptr, [&](const HostUsage&) {
        ++passes;
      });
  EXPECT_LE(passes, 3);
  EXPECT_NEAR(times.step, 100 * 30e6 / 25e9, 1e-3);
}

TEST(Replay, ItsShortcutChangesNothing) {
  std::mt19937 random(1);
  const auto pick = [&](std::vector<const char*> words) { return words[random() % words.size()]; };
  for (int trial = 0; trial < 12; ++trial) {
    std::string yaml =
        "ranks: 8\ngroups: {a: consecutive:4, b: strided:4, c: {ranks: 3-5}, d: "
        "strided:2}\nsteps:\n";
    for (int line = 0; line < 8; ++line) {
      yaml += fmt::format("- {{group: {}, stream: {}, {}}}\n", pick({"a", "b", "c", "d"}),
                          pick({"main", "main", "side"}),
                          pick({"compute: 700us", "op: allreduce, bytes: 8MiB",
                                "op: alltoall, bytes: 3MiB", "op: broadcast, bytes: 1MiB"}));
    }
    const std::string topology = "{product: atlas-800t-a2, servers: [4, 4]}";
    EXPECT_NEAR(play(yaml, topology).step / play(yaml, topology, true).step, 1, 1e-4) << yaml;
  }
}

TEST(Model, HasTheBubbleOfOneForwardOneBackward) {
  // Two operations for each token and weight, and causal attention. Backward is twice forward.
  const Seconds layer = 3 * (2 * 500 * (4e6 + 6e6) + 2 * 500 * 500 * 1000.0) / 1e12;
  for (const int microbatches : {1, 3, 4, 5, 6, 2000}) {
    const StepTimes times =
        play(fmt::format("model: {{layers: 8, hidden: 1000, ffn: 2000}}\nbatch: {{sequence: 500, "
                         "microbatches: {}}}\n"
                         "parallel: {{pipeline: 4}}\ntflops: 1",
                         microbatches));
    EXPECT_NEAR(times.compute, microbatches * 2 * layer, 1e-6);
    EXPECT_NEAR(times.step - times.exposed, (microbatches + 4 - 1) * 2 * layer, 1e-6);
  }
}

TEST(Model, TheDeepestPipelineFitsInAStepFile) {
  const std::string model =
      "{model: {layers: 64, hidden: 64, ffn: 64, experts: 2}, tflops: 1,"
      " batch: {sequence: 8, microbatches: 256}, parallel: {tensor: 2, pipeline: 64, data: 2, "
      "expert: 2}}";
  EXPECT_EQ(step_in(model).ranks, 256);
}

TEST(Model, CallsWhatEachKindOfParallelismNeeds) {
  const StepTimes times = play(
      "{model: {layers: 3, hidden: 64, ffn: 64, experts: 4, active_experts: 2}, tflops: 1,"
      " batch: {sequence: 32, microbatches: 5}, parallel: {tensor: 2, data: 4, expert: 2}}");
  std::vector<std::string> calls;
  calls.reserve(times.traffic.size());
  for (const Traffic& kind : times.traffic) {
    calls.push_back(fmt::format("{} {} {:.0f}", kind.group, name(kind.op), kind.calls));
  }
  EXPECT_THAT(calls, testing::ElementsAre("data0 allreduce 3", "expert0 alltoall 60",
                                          "replicas0 allreduce 3", "tensor0 allreduce 60"));
}

TEST(Model, TheExamplesFill512Ranks) {
  for (const char* example : {"dense", "mixture-of-experts"}) {
    const std::string path = fmt::format(PLAIT_SOURCE_DIR "/examples/replay/{}.yaml", example);
    EXPECT_EQ(step_in(text::read_file(path)).ranks, 512);
  }
}

TEST(StepFile, ErrorsNameTheLineAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"steps:\n- {comptue: 1ms}", "step.yaml:3: unknown key 'comptue'"},
      {"steps:\n- {compute: 5}", "step.yaml:3: 'compute'"},
      {"steps:\n- {compute: 1e308s}", "step.yaml:3: a step computes for at most an hour"},
      {"steps:\n- {op: allreduce}", "bytes"},
      {"steps:\n- {op: allreduce, bytes: 1KiB, algo: rign}", "step.yaml:3: unknown algorithm"},
      {"steps:\n- {op: alltoallv, bytes: 1KiB}", "takes `counts`"},
      {"steps:\n- {compute: 1ms, name: first}\n- {compute: 1ms, after: frist}", "mean 'first'"},
      {"groups: {tensor: strided:2}\nsteps:\n- {compute: 1ms, group: tenser}", "mean 'tensor'"},
      {"groups: {a: consecutive:3}\nsteps: []", "do not divide"},
      {"steps: []", "at least one"},
      {"version: 2\nphases: []", "step.yaml:2: this Plait reads version 1, not 2"},
      {"steps: [{repeat: 2000, steps: [{repeat: 2000, steps: [{compute: 1ms}]}]}]", "exceeds"},
  };
  for (const auto& [yaml, message] : cases) {
    const std::string whole = "ranks: 4\n" + yaml;
    EXPECT_THAT([&] { play(whole); }, ThrowsMessage<InputError>(HasSubstr(message))) << yaml;
  }
  std::string crowded = "ranks: 262144\ngroups:\n";
  for (int group = 0; group < 9; ++group) crowded += fmt::format("  g{}: {{}}\n", group);
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {crowded, "step.yaml:11: the groups have more than the limit"},
           {"{ranks: 262144, steps: [{repeat: 999, steps: [{compute: 1ms}]}]}", "over all ranks"},
           {"{ranks: 200, groups: {g: consecutive:2},"
            " steps: [{repeat: 200001, steps: [{op: barrier, group: g}]}]}",
            "over all groups"}}) {
    EXPECT_THAT([text = yaml] { play(text); }, ThrowsMessage<InputError>(HasSubstr(message)));
  }
  EXPECT_THAT([] { play("{ranks: 9, steps: [{compute: 1ms}]}"); },
              ThrowsMessage<InputError>(HasSubstr("needs 9 ranks")));
}

}  // namespace
}  // namespace plait::replay
