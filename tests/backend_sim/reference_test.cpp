// Holds the fast simulator to the reference, in which SimGrid's engine owns the links and the
// clock.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <algorithm>
#include <cctype>
#include <future>
#include <map>
#include <tuple>

#include "backend_sim/scenarios.hpp"
#include "backend_sim/simgrid/simgrid_network.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

constexpr double reference_tolerance = 1e-3;

/// A job's outcome, or the message of its JobFailure.
struct Ending {
  Outcome outcome;
  std::string failure;
};

Ending ending_of(Job job, Simulator simulator) {
  job.simulator = simulator;
  try {
    return {run(job)};
  } catch (const JobFailure& failure) {
    return {{}, failure.what()};
  }
}

void expect_agreement(const Scenario& scenario, int iterations = 1) {
  SCOPED_TRACE(scenario.text);
  Job job = scenario.job();
  job.iterations = iterations;
  const Ending fast = ending_of(job, Simulator::fast);
  const Ending reference = ending_of(job, Simulator::simgrid);
  EXPECT_EQ(fast.failure, reference.failure);
  EXPECT_NEAR(fast.outcome.time, reference.outcome.time,
              reference.outcome.time * reference_tolerance);
  EXPECT_EQ(fast.outcome.bottleneck, reference.outcome.bottleneck);
}

/// GoogleTest allows only letters, digits and underscores.
std::string case_name(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return text;
}

/// Each named case has a seed of its own, which stays the same when other cases are added.
Dice dice_for_this_case() {
  unsigned seed = 0;
  for (const char c : std::string(testing::UnitTest::GetInstance()->current_test_info()->name())) {
    seed = seed * 31 + static_cast<unsigned char>(c);
  }
  return Dice(static_cast<int>(seed / 2));
}

/// Whether flows contend, and an uplink is busy for a good part of the time.
bool depends_on_uplinks(const Scenario& scenario) {
  if (!scenario.cluster.has_narrow_uplinks()) return false;
  const Outcome outcome = run(scenario.job());
  if (outcome.sharing.flows_solved == 0) return false;
  for (WireId wire = 0; wire < scenario.cluster.wires(); ++wire) {
    if (scenario.cluster.wire(wire).level != Level::spine) continue;
    if (busy_time(outcome, wire) > outcome.time / 2) return true;
  }
  return false;
}

using NetworkCase = std::tuple<std::string_view, Wiring, Routing>;
class ReferenceOnNetwork : public testing::TestWithParam<NetworkCase> {};

TEST_P(ReferenceOnNetwork, AgreesWithFastWhenHealthyAndWithFaults) {
  const auto [product, wiring, routing] = GetParam();
  Dice dice = dice_for_this_case();
  const auto draw = [&, wanted = Wanted{product, wiring, routing}] {
    return random_scenario(dice, 12, 4 * MiB, wanted);
  };
  // Otherwise wiring and routing would hardly affect the time.
  Scenario scenario = draw();
  for (int draws = 1; !depends_on_uplinks(scenario); ++draws) {
    ASSERT_LT(draws, 10'000);
    scenario = draw();
  }
  expect_agreement(scenario);
  add_faults(dice, scenario, run(scenario.job()).time);
  expect_agreement(scenario);
}

std::string network_case_name(const testing::TestParamInfo<NetworkCase>& info) {
  const auto [product, wiring, routing] = info.param;
  return case_name(fmt::format("{} {} {}", product, wiring == Wiring::leaf ? "leaf" : "rail",
                               routing == Routing::ecmp ? "ecmp" : "balanced"));
}

INSTANTIATE_TEST_SUITE_P(Every, ReferenceOnNetwork,
                         testing::Combine(testing::ValuesIn(product_names()),
                                          testing::Values(Wiring::leaf, Wiring::rail),
                                          testing::Values(Routing::balanced, Routing::ecmp)),
                         network_case_name);

class ReferenceOnLargeNetwork : public testing::TestWithParam<int> {};

TEST_P(ReferenceOnLargeNetwork, AgreesWithFastWhenHealthyAndWithFaults) {
  Dice dice(GetParam());
  const Wanted wanted{.routing = GetParam() % 2 == 0 ? Routing::balanced : Routing::ecmp,
                      .large_network = true};
  Scenario scenario = random_scenario(dice, 12, 16 * MiB, wanted);
  for (int draws = 1; !depends_on_uplinks(scenario); ++draws) {
    ASSERT_LT(draws, 10'000);
    scenario = random_scenario(dice, 12, 16 * MiB, wanted);
  }
  expect_agreement(scenario);
  add_network_faults(dice, scenario, run(scenario.job()).time);
  expect_agreement(scenario);
}

INSTANTIATE_TEST_SUITE_P(Seeds, ReferenceOnLargeNetwork, testing::Range(0, 24));

using OperatorCase = std::tuple<Op, Engine>;
class ReferenceOnOperator : public testing::TestWithParam<OperatorCase> {};

TEST_P(ReferenceOnOperator, AgreesWithFast) {
  const auto [op, engine] = GetParam();
  Dice dice = dice_for_this_case();
  const Scenario scenario = random_scenario(dice, 12, 4 * MiB, {.op = op, .engine = engine});
  // Many calls back to back let the fast simulator skip periods.
  expect_agreement(scenario, dice.one_in(4) ? 8 : 1);
}

std::string operator_case_name(const testing::TestParamInfo<OperatorCase>& info) {
  return fmt::format("{}_{}", name(std::get<Op>(info.param)), name(std::get<Engine>(info.param)));
}

INSTANTIATE_TEST_SUITE_P(Every, ReferenceOnOperator,
                         testing::Combine(testing::ValuesIn(all_ops),
                                          testing::ValuesIn(all_engines)),
                         operator_case_name);

struct FaultCase {
  const char* name;
  Fault::Part part;
  /// Otherwise it is slow, or late if it is an NPU.
  bool goes_down;
};
class ReferenceOnFault : public testing::TestWithParam<FaultCase> {};

TEST_P(ReferenceOnFault, AgreesWithFast) {
  Dice dice = dice_for_this_case();
  for (int compared = 0; compared < 3;) {
    Scenario scenario = random_scenario(dice, 12, 4 * MiB);
    const Seconds healthy = run(scenario.job()).time;
    add_faults(dice, scenario, healthy);
    const std::span<const Fault> faults = scenario.cluster.faults();
    if (faults.size() != 1 || faults[0].part != GetParam().part ||
        (faults[0].down_at != never) != GetParam().goes_down) {
      continue;
    }
    // A fault that the job does not notice would test nothing.
    if (ending_of(scenario.job(), Simulator::fast).outcome.time == healthy) continue;
    expect_agreement(scenario);
    ++compared;
  }
}

INSTANTIATE_TEST_SUITE_P(Every, ReferenceOnFault,
                         testing::Values(FaultCase{"slow_link", Fault::Part::link, false},
                                         FaultCase{"slow_nic", Fault::Part::nic, false},
                                         FaultCase{"slow_port", Fault::Part::port, false},
                                         FaultCase{"late_npu", Fault::Part::npu, false},
                                         FaultCase{"dead_link", Fault::Part::link, true},
                                         FaultCase{"dead_nic", Fault::Part::nic, true},
                                         FaultCase{"dead_port", Fault::Part::port, true},
                                         FaultCase{"dead_npu", Fault::Part::npu, true}),
                         [](const auto& test) { return test.param.name; });

Job reference_job(const Collective& collective) {
  const Team team(parse_cluster("{product: atlas-800t-a2, servers: [3, 3]}"));
  Job job = job_of(team, collective, "ring");
  job.simulator = Simulator::simgrid;
  return job;
}

TEST(Reference, SimulatesEveryTaskAndNeverAsksOurSolver) {
  Job job = reference_job({Op::allreduce, 6 * KiB});
  job.iterations = 20;
  std::uint64_t tasks = 0;
  for (Rank rank = 0; rank < 6; ++rank) job.schedule(rank).for_each_task([&](auto) { ++tasks; });
  const Outcome outcome = run(job);
  EXPECT_EQ(outcome.tasks, 20 * tasks);
  EXPECT_EQ(outcome.sharing.flows_solved, 0);
}

TEST(Reference, MovesRealDataAndRepeatsBitForBitOnSeveralThreadsAtOnce) {
  const auto checked_time = [] {
    const Collective collective{Op::allreduce, 6 * KiB};
    Job job = reference_job(collective);
    const Data data(job, collective);
    const Seconds time = run(job).time;
    EXPECT_EQ(data.mismatch(), std::nullopt);
    return time;
  };
  const Seconds first = checked_time();
  std::vector<std::future<Seconds>> repeats(3);
  for (auto& repeat : repeats) repeat = std::async(std::launch::async, checked_time);
  for (auto& repeat : repeats) EXPECT_EQ(repeat.get(), first);
}

TEST(Reference, TracesEachTaskAtTheTimeThatFastDoes) {
  const auto ends_of = [](Simulator simulator) {
    Job job = reference_job({Op::allreduce, MiB});
    job.simulator = simulator;
    std::map<std::pair<Rank, Lane>, std::vector<Seconds>> ends;
    job.on_task = [&](const TaskEvent& event) {
      ends[{event.rank, event.task.lane}].push_back(event.times.end);
    };
    run(job);
    std::vector<Seconds> all;
    for (auto& [lane, times] : ends) {
      std::ranges::sort(times);
      all.insert(all.end(), times.begin(), times.end());
    }
    return all;
  };
  const std::vector<Seconds> fast = ends_of(Simulator::fast);
  ASSERT_GT(fast.size(), 100);
  EXPECT_THAT(ends_of(Simulator::simgrid), testing::Pointwise(testing::DoubleNear(1e-12), fast));
}

TEST(Reference, StopsWhenCancelledAndLeavesNoProcessBehind) {
  Job job = reference_job({Op::allreduce, MiB});
  std::atomic<bool> cancel = false;
  job.cancel = &cancel;
  job.on_task = [&](const TaskEvent& event) { cancel = cancel || moves_data(event.task.verb); };
  EXPECT_THAT([&] { run(job); },
              testing::ThrowsMessage<JobFailure>(testing::HasSubstr("cancelled")));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(Reference, ThrowsIfSimGridsProcessEnds) {
  // More different limits than the engine has links for.
  SimGridNetwork network(1);
  for (std::uint32_t flow = 0; flow < 1000; ++flow) network.start({}, 1e6 + flow, 1e3, flow);
  network.share(0);
  EXPECT_THAT([&] { network.advance(never); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("ended early with status 1")));
}

}  // namespace
}  // namespace plait::sim
