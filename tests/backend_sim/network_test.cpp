// Each feature of large networks against a closed form, on both simulators.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>
#include <ranges>

#include "backend_sim/jobs.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

using Pairs = std::vector<std::pair<Rank, Rank>>;

/// What a NIC of `ideal` sends in a millisecond.
constexpr Bytes millisecond_of_bytes = 25'000'000;

Pairs shifted_pairs(int count, Rank first, int distance) {
  Pairs pairs;
  for (Rank from = first; from < first + count; ++from) pairs.emplace_back(from, from + distance);
  return pairs;
}

Cluster ideal_with(const std::string& network, const std::string& more = "servers: 32") {
  return parse_cluster(
      fmt::format("{{product: ideal, network: {{latency: 0, {}}}, {}}}", network, more));
}

class LargeNetwork : public testing::TestWithParam<Simulator> {
 protected:
  /// The milliseconds until writes that begin together have all arrived. Throws if one fails.
  static double time_of(const Cluster& cluster, const Pairs& pairs,
                        Bytes length = millisecond_of_bytes) {
    Seconds last = 0;
    Machine machine(cluster, {.simulator = GetParam(),
                              .on_task = [&](const FinishedTask& task) { last = task.times.end; }});
    for (std::uint64_t channel = 0; const auto& [from, to] : pairs) {
      const DeviceTask write{.verb = Verb::write,
                             .peer = to,
                             .channel = ChannelId{channel++},
                             .to = {no_region},
                             .from = {no_region},
                             .length = length};
      machine.submit(machine.add_queue(from), write, Engine::host, 0);
    }
    machine.run();
    if (!machine.failures().empty()) throw JobFailure(machine.failures().front().reason);
    return last * 1e3;
  }
  static auto near(double milliseconds) { return testing::DoubleNear(milliseconds, 1e-6); }
};

TEST_P(LargeNetwork, EachTierHasItsOwnOversubscription) {
  const Cluster cluster = ideal_with(
      "servers_per_leaf: 4, oversubscription: 2, leaves_per_block: 4, core_oversubscription: 4");
  EXPECT_THAT(time_of(cluster, shifted_pairs(2, 0, 2)), near(1));
  EXPECT_THAT(time_of(cluster, shifted_pairs(8, 0, 8)), near(2));
  EXPECT_THAT(time_of(cluster, shifted_pairs(16, 0, 16)), near(2 * 4));
}

TEST_P(LargeNetwork, RailsFormBlocksRowByRow) {
  // A row is 2 servers of 2 NPUs on 2 rails, and a block is two rows.
  const Cluster cluster =
      ideal_with("wiring: rail, servers_per_leaf: 2, leaves_per_block: 4, core_oversubscription: 4",
                 "servers: 8, npus_per_server: 2");
  EXPECT_THAT(time_of(cluster, shifted_pairs(4, 0, 4)), near(1));
  EXPECT_THAT(time_of(cluster, shifted_pairs(8, 0, 8)), near(4));
}

TEST_P(LargeNetwork, EachSwitchBeyondTheFirstAddsAHop) {
  const Cluster cluster = ideal_with("servers_per_leaf: 4, leaves_per_block: 4, hop_latency: 10us");
  EXPECT_THAT(time_of(cluster, {{0, 3}}), near(1));
  EXPECT_THAT(time_of(cluster, {{0, 4}}), near(1.02));
  EXPECT_THAT(time_of(cluster, {{0, 16}}), near(1.04));
}

TEST_P(LargeNetwork, AQueuePairHasOnePlane) {
  const std::string planes = "servers_per_leaf: 4, planes: 2";
  EXPECT_THAT(time_of(ideal_with(planes), {{0, 4}}), near(1));
  EXPECT_THAT(time_of(ideal_with(planes + ", routing: ecmp"), {{0, 4}}), near(2));
  EXPECT_THAT(time_of(ideal_with(planes + ", routing: ecmp, queue_pairs: 2"), {{0, 4}}), near(1));
}

// The vendor's example: 1 MiB over four queue pairs, with the usual threshold, takes two of them.
TEST_P(LargeNetwork, ATransferTakesAsManyQueuePairsAsItsLengthAllows) {
  const Cluster cluster = ideal_with("planes: 4, routing: ecmp, queue_pairs: 4");
  const auto ports_used = [&](Bytes length) {
    return 4 * (static_cast<double>(length) / millisecond_of_bytes) /
           time_of(cluster, {{0, 1}}, length);
  };
  EXPECT_NEAR(ports_used(MiB - 4), 1, 1e-4);
  EXPECT_NEAR(ports_used(MiB), 2, 1e-4);
  EXPECT_NEAR(ports_used(2 * MiB), 4, 1e-4);
  EXPECT_NEAR(ports_used(64 * MiB), 4, 1e-4);
}

// Each of 16 queue pairs carries a sixteenth, so the fullest uplink sets the time.
TEST_P(LargeNetwork, QueuePairsAreHashedEachByItself) {
  const std::string hashed = "servers_per_leaf: 16, oversubscription: 4, routing: ecmp";
  const Pairs pairs = shifted_pairs(16, 0, 16);
  const Cluster cluster = ideal_with(hashed + ", queue_pairs: 16");
  std::map<WireId, int> parts;
  Route route;
  for (const auto& [from, to] : pairs) {
    cluster.route(from, to, route, Detour::none);
    for (const WireId wire : route) ++parts[wire];
  }
  const int fullest = std::ranges::max(parts | std::views::values);
  EXPECT_NEAR(fullest, 16 * 16 / 4.0, 21);  // Three standard deviations.
  EXPECT_NEAR(time_of(cluster, pairs), fullest / 16.0, 0.03 * fullest / 16.0);
  EXPECT_LT(time_of(cluster, pairs), time_of(ideal_with(hashed), pairs));
}

TEST_P(LargeNetwork, ALeafKeepsWhatItsOtherUplinksCarry) {
  const auto time_with = [](const std::string& faults) {
    return time_of(ideal_with("servers_per_leaf: 4", "servers: 12, faults: [" + faults + "]"),
                   shifted_pairs(4, 0, 4));
  };
  EXPECT_THAT(time_with("{uplink: [0, 1], down_at: 0}"), near(4.0 / 3));
  EXPECT_THAT(time_with("{uplink: [1, 1], bandwidth_factor: 0.5}"), near(4 / 3.5));
  EXPECT_THAT(time_with("{uplink: [2, 1], down_at: 0}"), near(1));
  EXPECT_THAT(time_with("{spine: 3, down_at: 0}"), near(4.0 / 3));
  // Two leaves share only the spines that both reach.
  EXPECT_THAT(time_with("{uplink: [0, 1], down_at: 0}, {uplink: [1, 1], down_at: 0}"),
              near(4.0 / 3));
  EXPECT_THAT(time_with("{uplink: [0, 1], down_at: 0}, {uplink: [1, 2], down_at: 0}"), near(2));
  // Half of the bytes have left by then.
  EXPECT_THAT(time_with("{uplink: [0, 1], down_at: 0.5ms}"), near(0.5 + 0.5 * 4 / 3));
}

TEST_P(LargeNetwork, ASpineTakesItsUplinksToTheCoreWithIt) {
  const Cluster cluster =
      ideal_with("servers_per_leaf: 4, leaves_per_block: 4, core_oversubscription: 4",
                 "servers: 32, faults: [{spine: 5, down_at: 0}]");
  EXPECT_THAT(time_of(cluster, shifted_pairs(16, 0, 16)), near(4.0 * 4 / 3));
  EXPECT_THAT(time_of(cluster, shifted_pairs(8, 0, 8)), near(1));
}

TEST_P(LargeNetwork, HashedFlowsMoveToTheUplinkThatIsLeft) {
  const auto time_with = [](const std::string& fault) {
    return time_of(
        ideal_with("servers_per_leaf: 2, routing: ecmp", "servers: 4, faults: [" + fault + "]"),
        {{0, 2}});
  };
  for (const std::string uplink : {"0", "1"}) {
    EXPECT_THAT(time_with("{uplink: [0, " + uplink + "], down_at: 0}"), near(1));
    // A tenth of the speed until it goes down, if the flow was hashed to it.
    EXPECT_THAT(time_with("{uplink: [0, " + uplink + "], bandwidth_factor: 0.1, down_at: 1ms}"),
                testing::AnyOf(near(1), near(1.9)));
  }
  EXPECT_THAT(time_with("{uplink: [0, 0], bandwidth_factor: 0.1, down_at: 1ms}") +
                  time_with("{uplink: [0, 1], bandwidth_factor: 0.1, down_at: 1ms}"),
              near(2.9));
}

TEST_P(LargeNetwork, DataArrivesWholeThoughSpinesGoDownUnderIt) {
  const Team team(
      ideal_with("servers_per_leaf: 3, routing: ecmp, queue_pairs: 2, queue_pair_threshold: 1KiB",
                 "servers: 6, faults: [{spine: 0, down_at: 3us}, {spine: 2, down_at: 9us}]"));
  const Collective collective{Op::alltoall, 16 * KiB};
  Job job = job_of(team, collective, "direct");
  job.simulator = GetParam();
  const Data data(job, collective);
  EXPECT_GT(run(job).time, 9e-6);
  EXPECT_EQ(data.mismatch(), std::nullopt);
}

TEST_P(LargeNetwork, APartitionIsNamed) {
  for (const std::string routing : {"balanced", "ecmp"}) {
    const Cluster cluster = ideal_with(
        "servers_per_leaf: 2, routing: " + routing,
        "servers: 8, faults: [{uplink: [0, 0], down_at: 0}, {uplink: [2, 1], down_at: 0.5ms}, "
        "{server: 7, down_at: 0}]");
    EXPECT_THAT(time_of(cluster, {{0, 2}, {3, 4}}), near(1));
    const auto fails_with = [](const char* text) {
      return testing::ThrowsMessage<JobFailure>(testing::ContainsRegex(text));
    };
    EXPECT_THAT(([&] { time_of(cluster, {{0, 4}}); }),
                fails_with("uplink 1 of leaf 2 went down at 500.* between leaf 0 and leaf 2"));
    EXPECT_THAT(([&] { time_of(cluster, {{2, 7}}); }),
                fails_with("between server 7 and the others"));
  }
}

TEST_P(LargeNetwork, TheSlowerNicSetsTheRate) {
  const Cluster cluster =
      ideal_with("nics: [{servers: 1-2, bandwidth: 50GB/s}, {servers: 3, bandwidth: 5GB/s}]",
                 "servers: 5, npus_per_server: 2, faults: [{server: 4, bandwidth_factor: 0.5}]");
  EXPECT_THAT(time_of(cluster, {{2, 4}}), near(0.5));
  EXPECT_THAT(time_of(cluster, {{0, 2}, {1, 2}}), near(1));
  EXPECT_THAT(time_of(cluster, {{2, 6}}), near(5));
  EXPECT_THAT(time_of(cluster, {{0, 8}, {9, 1}}), near(2));
  EXPECT_THAT(time_of(cluster, {{9, 1}}), near(2));
}

TEST_P(LargeNetwork, ASuperPodsSecondLevelIsShared) {
  const Cluster cluster = parse_cluster(
      "{product: ideal, npus_per_server: 2, servers: 4, servers_per_pod: 4, pod: {bandwidth: "
      "25GB/s, servers_per_switch: 2, oversubscription: 2}}");
  EXPECT_THAT(time_of(cluster, shifted_pairs(2, 0, 2)), near(1));
  EXPECT_THAT(time_of(cluster, shifted_pairs(2, 0, 4)), near(1));
  EXPECT_THAT(time_of(cluster, shifted_pairs(4, 0, 4)), near(2));
}

INSTANTIATE_TEST_SUITE_P(Both, LargeNetwork, testing::ValuesIn(all_simulators),
                         [](const auto& instance) { return std::string(name(instance.param)); });

// An AllReduce among K blocks must send 2(K-1)/K of its buffer from each, and these send no more.
TEST(Blocks, HierarchicalAlgorithmsSendOnlyWhatMustCrossTheCore) {
  const Team team(ideal_with("servers_per_leaf: 3, leaves_per_block: 2, core_oversubscription: 12",
                             "servers: 24, npus_per_server: 2"));
  const Collective collective{Op::allreduce, Count{48} * 4096};
  const Seconds least = 2 * 0.75 * static_cast<double>(4 * collective.count) / 25e9;
  for (const char* algorithm : {"hierarchical", "mesh+nhr+nhr"}) {
    Job job = job_of(team, collective, algorithm);
    const Data data(job, collective);
    const Outcome outcome = run(job);
    EXPECT_EQ(data.mismatch(), std::nullopt);
    EXPECT_EQ(outcome.bottleneck, "block 0 uplink out");
    EXPECT_NEAR(std::ranges::max(outcome.wire_busy, {}, &WireTime::busy).busy / least, 1, 1e-3)
        << algorithm;
  }
  EXPECT_LT(run(job_of(team, collective, "auto")).time,
            0.8 * run(job_of(team, collective, "mesh+rhd")).time);
}

}  // namespace
}  // namespace plait::sim
