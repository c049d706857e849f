#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <future>
#include <map>

#include "backend_sim/jobs.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

Team team_on(std::string_view topology, std::vector<Rank> members = {}) {
  return Team(parse_cluster(std::string(topology)), std::move(members));
}

constexpr std::string_view eight_nics = "{product: ideal, servers: 8, network: {latency: 0us}}";
constexpr std::string_view eight_meshed =
    "{product: ideal, npus_per_server: 8, mesh: {latency: 0us}}";

TEST(Job, TimesOnIdealEqualTheirClosedForms) {
  struct Case {
    std::string_view topology, algorithm;
    Op op;
    Count count;
    Seconds time;
  };
  constexpr double share = 4 * 65536;
  for (const Case& test : {
           Case{eight_nics, "ring", Op::allreduce, 8 * 65536, 14 * share / 25e9},
           Case{eight_nics, "ring", Op::allgather, 65536, 7 * share / 25e9},
           Case{eight_nics, "rhd", Op::allreduce, 8 * 65536, 14 * share / 25e9},
           Case{eight_nics, "pairwise", Op::alltoall, 65536, 7 * share / 25e9},
           Case{eight_meshed, "ring", Op::reduce_scatter, 65536, 7 * share / 20e9},
           Case{eight_meshed, "mesh", Op::allreduce, 8 * 65536, 2 * share / 20e9},
           Case{eight_meshed, "mesh", Op::allgather, 65536, share / 20e9},
       }) {
    for (const bool exact : {false, true}) {
      Job job = job_of(team_on(test.topology), {test.op, test.count}, test.algorithm);
      job.exact = exact;
      EXPECT_NEAR(run(job).time / test.time, 1, 1e-9) << test.algorithm << " " << name(test.op);
    }
  }
}

TEST(Job, DataChangesNoTimeAndRepeatsAreIdenticalOnAnyThread) {
  const auto times = [](const char* topology, Op op) {
    const Collective collective{op, 4096, DataType::bf16};
    Job job = job_of(team_on(topology), collective, "auto");
    job.iterations = 2;
    const Seconds timing_only = run(job).time;
    const Data data(job, collective);
    EXPECT_EQ(run(job).time, timing_only) << topology << " " << name(op);
    EXPECT_EQ(data.mismatch(), std::nullopt) << topology << " " << name(op);
    return timing_only;
  };
  std::vector<std::pair<Seconds, std::future<Seconds>>> repeats;
  for (const char* topology : {"{product: atlas-800t-a2, servers: [4, 3]}", "product: atlas-800",
                               "{product: atlas-800t-a2, servers: 2}", "product: atlas-800t-a3"}) {
    for (const Op op : {Op::allreduce, Op::alltoall, Op::broadcast}) {
      repeats.emplace_back(times(topology, op),
                           std::async(std::launch::async, times, topology, op));
    }
  }
  for (auto& [first, again] : repeats) EXPECT_EQ(again.get(), first);
}

/// Two ranks on a mesh link, which run what `write` enqueues.
Job two_ranks(const std::function<void(Fabric&)>& write, const EngineCosts& costs = {}) {
  Product product = builtin_product("ideal");
  product.npus_per_server = 2;
  product.device.engines.fill(costs);
  const Algorithm algorithm{
      .name = "test",
      .obstacle = [](const Team&, const Call&) { return std::nullopt; },
      .run = [write](Fabric& fabric, const Team&, const Call&) { write(fabric); }};
  return job_of(Team(Cluster(product)), {Op::allreduce, 16}, algorithm);
}

constexpr Slice whole_input{Region::input, 0, 64};
constexpr Slice whole_output{Region::output, 0, 64};
constexpr Slice some_scratch{Region::scratch, 0, 64};

TEST(Job, TheSlowerOfIssuerAndLaneSetsThePaceOfCallsBackToBack) {
  // Ten blocks, of which the last six are empty and so are never issued.
  const auto four_copies = [](Fabric& fabric) {
    fabric.repeat(10, [&](Index i) {
      fabric.copy(Lane::main, Blocks::split(whole_output, 10, 16)[i],
                  Blocks::split(whole_input, 10, 16)[i]);
    });
  };
  Job slow_lane = two_ranks(four_copies, {.launch = 20e-6, .issue = 1e-6, .task = 10e-6});
  EXPECT_NEAR(run(slow_lane).time, 60e-6, 1e-15);
  slow_lane.iterations = 5;
  EXPECT_NEAR(run(slow_lane).time, (20e-6 + 5 * 40e-6) / 5, 1e-15);
  Job slow_issuer = two_ranks(four_copies, {.launch = 20e-6, .issue = 3e-6, .task = 1e-6});
  slow_issuer.iterations = 5;
  EXPECT_NEAR(run(slow_issuer).time, 32e-6, 1e-15);
}

TEST(Job, ADeadlockSaysWhatEachRankWaitsFor) {
  Job job = two_ranks([](Fabric& fabric) {
    fabric.wait(Lane::main, 1 - fabric.rank(), Signal{3});
    fabric.signal(Lane::main, 1 - fabric.rank(), Signal{3});
  });
  for (const Simulator simulator : all_simulators) {
    job.simulator = simulator;
    EXPECT_THAT([&] { run(job); },
                ThrowsMessage<JobFailure>(
                    AllOf(HasSubstr("deadlock"),
                          HasSubstr("rank 0, lane 0, task 0 (wait for signal 3 from rank 1)"),
                          HasSubstr("rank 1, lane 0, task 0 (wait for signal 3 from rank 0)"))));
  }
}

TEST(Job, RefusesABrokenRuleAndWithDataARace) {
  const Job writes_input =
      two_ranks([](Fabric& fabric) { fabric.copy(Lane::main, whole_input, whole_output); });
  EXPECT_THROW(run(writes_input), RuleViolation);

  Job reads_too_early = two_ranks([](Fabric& fabric) {
    const Rank peer = 1 - fabric.rank();
    fabric.signal(Lane::main, peer, Signal{0});
    fabric.wait(Lane::main, peer, Signal{0});
    fabric.write(Lane::main, peer, some_scratch, whole_input);
    fabric.signal(Lane::main, peer, Signal{1});
    fabric.copy(Lane::main, whole_output, some_scratch);
    fabric.wait(Lane::main, peer, Signal{1});
  });
  const Data data(reads_too_early, {Op::allreduce, 16});
  EXPECT_THAT([&] { run(reads_too_early); },
              ThrowsMessage<RuleViolation>(HasSubstr("task 4 (copy output[0, 64) from scratch")));
}

TEST(Job, RefusesShortBuffersAndStopsWhenCancelled) {
  Job job = job_of(team_on(eight_nics), {Op::allreduce, 1024}, "ring");
  std::atomic<bool> cancel = false;
  job.cancel = &cancel;
  job.on_task = [&](const TaskEvent&) { cancel = true; };
  EXPECT_THAT([&] { run(job); }, ThrowsMessage<JobFailure>(HasSubstr("cancelled")));
  job.buffers.resize(8);
  EXPECT_THAT([&] { run(job); }, ThrowsMessage<InputError>(HasSubstr("rank 0 needs 4096 bytes")));
}

TEST(Job, AnObserverSeesEveryTaskAndWhatEndedEachWait) {
  Job job = job_of(team_on("{product: atlas-800t-a2, servers: 2}", {1, 2, 9, 10}),
                   {Op::allreduce, MiB}, "ring");
  const Seconds unobserved = run(job).time;
  std::map<Tag, TaskEvent> events;
  job.on_task = [&](const TaskEvent& event) { events.emplace(event.id, event); };
  EXPECT_EQ(run(job).time, unobserved);

  std::size_t tasks = 0;
  for (Rank rank = 0; rank < 4; ++rank) job.schedule(rank).for_each_task([&](auto) { ++tasks; });
  EXPECT_EQ(events.size(), tasks);
  int released = 0;
  for (const auto& [id, event] : events) {
    if (event.task.verb != Verb::wait || event.cause == no_tag) continue;
    const TaskEvent& cause = events.at(event.cause);
    EXPECT_EQ(cause.task.verb, Verb::signal);
    EXPECT_EQ(cause.task.signal, event.task.signal);
    EXPECT_NEAR(cause.times.end, event.times.end, 1e-15);
    ++released;
  }
  EXPECT_GT(released, 0);
}

class SimulationTest : public testing::TestWithParam<Simulator> {};

INSTANTIATE_TEST_SUITE_P(Both, SimulationTest, testing::ValuesIn(all_simulators),
                         [](const auto& test) { return std::string(name(test.param)); });

TEST_P(SimulationTest, JobsContendForWiresAndStartAfterOneAnother) {
  const Cluster cluster = parse_cluster(std::string(eight_nics));
  const auto send = [&](Rank from, Rank to) {
    return job_of(Team(cluster, {from, to}), {Op::sendrecv, 250'000}, "pairwise");
  };
  std::map<Seconds, double> nic_load;
  Route route;
  cluster.route(0, 1, route);
  Simulation simulation(
      cluster, {.simulator = GetParam(), .on_wire = [&](WireId wire, Seconds when, double load) {
                  if (wire == route.front()) nic_load[when] = load;
                }});
  Seconds shared_end = 0;
  Seconds apart_end = 0;
  simulation.start(send(0, 1));
  simulation.start(send(0, 2), [&] {
    shared_end = simulation.now();
    simulation.after(100e-6, [&] { simulation.start(send(0, 3)); });
  });
  simulation.start(send(4, 5), [&] { apart_end = simulation.now(); });
  simulation.run();
  EXPECT_NEAR(apart_end, 40e-6, 1e-12);
  EXPECT_NEAR(shared_end, 80e-6, 1e-12);
  EXPECT_NEAR(simulation.outcome().time, 220e-6, 1e-12);
  EXPECT_EQ(simulation.outcome().bottleneck, "nic 0 out");
  EXPECT_NEAR(busy_time(simulation.outcome(), route.front()), 120e-6, 1e-12);
  EXPECT_NEAR(nic_load.begin()->second, 25e9, 1);
  EXPECT_EQ(nic_load.rbegin()->second, 0);
}

}  // namespace
}  // namespace plait::sim
