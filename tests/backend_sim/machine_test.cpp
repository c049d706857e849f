#include "backend_sim/machine.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <array>
#include <cstring>
#include <map>

#include "backend_sim/device/memory.hpp"
#include "core/base/enums.hpp"
#include "core/topology/load.hpp"

namespace plait::sim {
namespace {

using testing::HasSubstr;
using testing::Optional;

constexpr Seconds us = 1e-6;
constexpr Bytes megabyte = 1'000'000;

auto is_near(Seconds time) { return testing::DoubleNear(time, time * 1e-9); }

/// Two NPUs a server: ranks 0 and 1 share a mesh link of 20 GB/s and 1 us, and reach ranks 2 and up
/// through posted NICs of 25 GB/s and 2 us.
Cluster pairs_of_npus(std::string_view more = "") {
  return parse_cluster(fmt::format("product: ideal\nnpus_per_server: 2\nservers: 2\n{}", more));
}

class Bench {
 public:
  Bench(Simulator simulator, const Cluster& cluster, bool strict = false)
      : machine(
            cluster,
            {.strict = strict, .simulator = simulator, .on_task = [this](const FinishedTask& task) {
               ends[task.tag] = task.times.end;
             }}) {}

  Tag submit(QueueId queue, const DeviceTask& task, Seconds issued = 0) {
    machine.submit(queue, {task, issued, next_tag, next_tag}, Engine::host_ts);
    return next_tag++;
  }
  static DeviceTask transfer(Verb verb, Rank from, Rank peer, Bytes length) {
    return {.verb = verb,
            .peer = peer,
            .channel = ChannelId{static_cast<std::uint64_t>(from) * 1000 + peer},
            .to = {no_region},
            .from = {no_region},
            .length = length};
  }
  /// On a queue of its own.
  Tag write(Rank from, Rank to, Bytes length, Seconds issued = 0) {
    return submit(machine.add_queue(from), transfer(Verb::write, from, to, length), issued);
  }
  /// They all name one notify.
  static DeviceTask signal(Rank from, Rank to) { return transfer(Verb::signal, from, to, 0); }
  static DeviceTask wait(Rank at, Rank from) { return transfer(Verb::wait, at, from, 0); }

  std::map<Tag, Seconds> ends;
  Tag next_tag = 0;
  Machine machine;
};

/// The expected times are closed forms, so they check both simulators independently.
class MachineTest : public testing::TestWithParam<Simulator> {};

INSTANTIATE_TEST_SUITE_P(Both, MachineTest, testing::ValuesIn(all_simulators),
                         [](const auto& test) { return std::string(name(test.param)); });

TEST_P(MachineTest, FlowsOnOneWireShareIt) {
  Bench bench(GetParam(), pairs_of_npus());
  const Tag first = bench.write(0, 2, megabyte);
  const Tag second = bench.write(0, 3, 2 * megabyte);
  const Tag opposite = bench.write(2, 0, megabyte);
  bench.machine.run();
  EXPECT_THAT(bench.ends[first], is_near(82 * us));
  EXPECT_THAT(bench.ends[second], is_near(122 * us));
  EXPECT_THAT(bench.ends[opposite], is_near(42 * us));
}

TEST_P(MachineTest, AFourToOneLeafQuartersTheRateOfFlowsThatLeaveIt) {
  Bench bench(
      GetParam(),
      parse_cluster(
          "{product: ideal, servers: 16, network: {servers_per_leaf: 8, oversubscription: 4}}"));
  for (Rank rank = 0; rank < 8; ++rank) bench.write(rank, rank + 8, megabyte);
  bench.machine.run();
  ASSERT_EQ(bench.ends.size(), 8);
  for (const auto& [tag, end] : bench.ends) EXPECT_THAT(end, is_near(162 * us));
}

TEST_P(MachineTest, OnlyAPostedWriteLetsItsLaneGoOnAndSignalsFollowTheData) {
  struct Case {
    Rank peer;
    Seconds lane_free, data, signal;
  };
  for (const Case& test : {Case{1, 51 * us, 51 * us, 52 * us}, Case{2, 0, 42 * us, 42 * us}}) {
    Bench bench(GetParam(), pairs_of_npus());
    const QueueId sender = bench.machine.add_queue(0);
    const Tag write = bench.submit(sender, Bench::transfer(Verb::write, 0, test.peer, megabyte));
    bench.submit(sender, Bench::signal(0, test.peer));
    Seconds lane_free = -1;
    bench.machine.submit(sender, [&] { lane_free = bench.machine.now(); }, 0);
    const Tag wait = bench.submit(bench.machine.add_queue(test.peer), Bench::wait(test.peer, 0));
    bench.machine.run();
    EXPECT_THAT(lane_free, is_near(test.lane_free));
    EXPECT_THAT(bench.ends[write], is_near(test.data));
    EXPECT_THAT(bench.ends[wait], is_near(test.signal));
  }
}

TEST_P(MachineTest, APostedWriteReadsItsSourceLateWhichAStrictMachineRefuses) {
  for (const bool strict : {false, true}) {
    Bench bench(GetParam(), pairs_of_npus(), strict);
    std::array<std::byte, 2> near{std::byte{1}, std::byte{2}};
    std::byte far{};
    const RegionId source = bench.machine.add_region(0, 2, near.data());
    DeviceTask write = Bench::transfer(Verb::write, 0, 2, 1);
    write.to = {bench.machine.add_region(2, 1, &far)};
    write.from = {source};
    const QueueId queue = bench.machine.add_queue(0);
    bench.submit(queue, write);
    bench.submit(queue, {.verb = Verb::copy, .to = {source, 0}, .from = {source, 1}, .length = 1});
    bench.machine.run();
    EXPECT_EQ(bench.machine.failure(queue).has_value(), strict);
    EXPECT_EQ(far, strict ? std::byte{0} : std::byte{2});
  }
}

TEST_P(MachineTest, TasksPayTheEngineAndShareMemory) {
  Product product = builtin_product("ideal");
  product.device = {.hbm = 300e9, .copy = 100e9, .reduce = 50e9};
  product.device.engines.fill({.task = 3 * us, .signal = 1 * us});
  Bench bench(GetParam(), Cluster(product));
  const auto local = [](Verb verb) { return Bench::transfer(verb, 0, no_peer, megabyte); };
  const QueueId queue = bench.machine.add_queue(0);
  const Tag copy = bench.submit(queue, local(Verb::copy), 5 * us);
  const Tag reduce = bench.submit(queue, local(Verb::reduce));
  const Tag signal = bench.submit(queue, local(Verb::signal));
  // Three copies pass through memory six times: 50 GB/s each.
  Tag crowded = no_tag;
  for (int i = 0; i < 3; ++i) {
    crowded = bench.submit(bench.machine.add_queue(0), local(Verb::copy), 100 * us);
  }
  bench.machine.run();
  EXPECT_THAT(bench.ends[copy], is_near(18 * us));
  EXPECT_THAT(bench.ends[reduce], is_near(41 * us));
  EXPECT_THAT(bench.ends[signal], is_near(42 * us));
  EXPECT_THAT(bench.ends[crowded], is_near(123 * us));
}

TEST_P(MachineTest, TwoSignalsWithNoWaitBetweenAreOne) {
  Bench bench(GetParam(), pairs_of_npus());
  const QueueId sender = bench.machine.add_queue(0);
  const QueueId receiver = bench.machine.add_queue(1);
  for (int i = 0; i < 2; ++i) bench.submit(sender, Bench::signal(0, 1));
  bench.submit(receiver, Bench::wait(1, 0), 5 * us);
  const Tag second = bench.submit(receiver, Bench::wait(1, 0));
  bench.machine.run();
  ASSERT_EQ(bench.machine.stalls().size(), 1);
  EXPECT_EQ(bench.machine.stalls()[0].tag, second);
  EXPECT_EQ(bench.machine.stalls()[0].since, 5 * us);
  EXPECT_TRUE(bench.machine.idle(sender));
  EXPECT_FALSE(bench.machine.idle(receiver));
}

TEST_P(MachineTest, ScratchOfAnySizeStartsPoisonedAndHoldsWhatIsWritten) {
  Bench bench(GetParam(), pairs_of_npus());
  std::vector<std::byte> data(100'000, std::byte{7});
  std::vector<std::byte> back(data.size() + 1);
  const Address far{bench.machine.add_scratch(0, unlimited_scratch), unlimited_scratch / 3};
  const Address from{bench.machine.add_region(0, data.size(), data.data())};
  const Address to{bench.machine.add_region(0, back.size(), back.data())};
  const QueueId queue = bench.machine.add_queue(0);
  bench.submit(queue, {.to = far, .from = from, .length = data.size()});
  bench.submit(queue, {.to = to, .from = far, .length = back.size()});
  bench.submit(queue, {.to = from, .from = far, .length = back.size()});
  bench.machine.run();
  data.push_back(poison);
  EXPECT_EQ(back, data);
  EXPECT_THAT(bench.machine.failure(queue), Optional(HasSubstr("overruns 100000 bytes")));
}

TEST_P(MachineTest, AHeldQueueWaitsAndAClearedOneFreesItsWires) {
  Bench bench(GetParam(), pairs_of_npus());
  const QueueId held = bench.machine.add_queue(0);
  const QueueId cleared = bench.machine.add_queue(0);
  bench.machine.submit(held, [&] { bench.machine.hold(held, true); }, 0);
  const Tag late = bench.submit(held, Bench::transfer(Verb::write, 0, 1, megabyte));
  const Tag dropped = bench.submit(cleared, Bench::transfer(Verb::write, 0, 1, 100 * megabyte));
  bench.machine.at(9 * us, [&] { bench.machine.hold(held, false); });
  bench.machine.at(30 * us, [&] { bench.machine.clear(cleared); });
  bench.machine.run();
  // From 10 us to 30 us at half the rate.
  EXPECT_THAT(bench.ends[late], is_near(70 * us));
  EXPECT_THAT(bench.machine.now(), is_near(70 * us));
  EXPECT_FALSE(bench.ends.contains(dropped));
  EXPECT_TRUE(bench.machine.idle(cleared));
}

TEST_P(MachineTest, RepeatsBitForBitAfterItsClockIsSetBack) {
  Bench bench(GetParam(), pairs_of_npus());
  std::vector<Seconds> ends;
  for (const Seconds start : {0.1, 1000.0, 0.1}) {
    bench.machine.set_clock(start);
    bench.write(0, 2, 333'333);
    bench.write(0, 3, 777'777, start + us / 3);
    bench.write(1, 3, 111'111);
    bench.machine.run();
    ends.push_back(bench.machine.now());
  }
  EXPECT_GT(ends[0], 0.1);
  EXPECT_EQ(ends[0], ends[2]);
}

TEST_P(MachineTest, ASlowLinkSlowsAndADeadOneStopsTheQueueWhenItDies) {
  Bench bench(
      GetParam(),
      pairs_of_npus("faults: [{link: [0, 1], bandwidth_factor: 0.25}, {nic: 2, down_at: 30us}]"));
  const Tag slow = bench.write(1, 0, 10'000);
  const Tag in_time = bench.write(0, 2, 1000);
  const QueueId sender = bench.machine.add_queue(1);
  bench.submit(sender, Bench::transfer(Verb::write, 1, 2, megabyte), 5 * us);
  bench.submit(sender, Bench::signal(1, 2));
  bench.submit(bench.machine.add_queue(2), Bench::wait(2, 1));
  bench.machine.run();
  EXPECT_THAT(bench.ends[slow], is_near(3 * us));
  EXPECT_THAT(bench.ends[in_time], is_near(2.04 * us));
  EXPECT_THAT(bench.machine.now(), is_near(30 * us));
  EXPECT_THAT(bench.machine.failure(sender), Optional(HasSubstr("nic 2 went down at 30.000 us")));
  EXPECT_EQ(bench.machine.stalls().size(), 1);
}

}  // namespace
}  // namespace plait::sim
