// Simulated times follow from the program, and not from how the host schedules its threads.
#include <array>
#include <barrier>
#include <chrono>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "virtual_cann/harness.hpp"

namespace plait::cann {
namespace {

// 1 MB crosses a link in 100 us, and nothing else costs anything.
constexpr const char* bare_links =
    "{product: ideal, npus_per_server: 4, servers: 1, mesh: {bandwidth: 10GB/s, latency: 0}}";
constexpr std::size_t megabyte = 1'000'000;

void pass_megabyte(const Member& member, uint32_t from, uint32_t to) {
  const auto pass = std::cmp_equal(member.rank, from) ? HcclSend : HcclRecv;
  EXPECT_OK(pass(device_bytes(megabyte), megabyte, HCCL_DATA_TYPE_INT8,
                 std::cmp_equal(member.rank, from) ? to : from, member.comm, member.stream));
}

TEST(Clock, PairsThatShareNothingRunSideBySide) {
  run_ranks({bare_links}, [](Member& member) {
    const uint32_t first = member.rank / 2 * 2;
    for (int round = 0; round < 3; ++round) {
      EXPECT_NEAR(time_on(member.stream, [&] { pass_megabyte(member, first, first + 1); }), 100,
                  1e-3);
    }
    double now = 0;
    EXPECT_OK(PlaitSimGetTime(&now));
    EXPECT_NEAR(now, 300e-6, 1e-9);
  });
}

TEST(Clock, TwoStreamsOfARankShareTheirLink) {
  run_ranks({bare_links}, [](Member& member) {
    if (member.rank > 1) return;
    Member other{member.rank, 2, sub_communicator(member, {0, 1}, 1)};
    ASSERT_OK(aclrtCreateStream(&other.stream));
    const double time = time_on(member.stream, [&] {
      pass_megabyte(member, 0, 1);
      if (member.rank == 1) std::this_thread::sleep_for(std::chrono::milliseconds(20));
      pass_megabyte(other, 0, 1);
    });
    EXPECT_NEAR(time, 200, 1e-3);
    EXPECT_OK(other.synchronize());
  });
}

TEST(Clock, AStragglerDelaysEachCallAfterASynchronisation) {
  const Job job{
      "{product: ideal, npus_per_server: 2, servers: 1, mesh: {bandwidth: 10GB/s, latency: 0},"
      " faults: [{npu: 0, late_by: 500us}]}"};
  run_ranks(job, [](Member& member) {
    for (int round = 0; round < 2; ++round) {
      EXPECT_NEAR(time_on(member.stream, [&] { pass_megabyte(member, 0, 1); }), 600, 1e-3);
    }
  });
}

TEST(Clock, ARankNeedNotSynchroniseForItsPeersToFinish) {
  std::barrier outside_cann(2);
  run_ranks({}, [&](Member& member) {
    const DeviceArray<float> data(1, 1);
    EXPECT_OK(sum(member, data.get(), 1));
    if (member.rank == 0) outside_cann.arrive_and_wait();
    EXPECT_OK(member.synchronize());
    if (member.rank == 1) outside_cann.arrive_and_wait();
    EXPECT_THAT(data.values(), testing::Each(2));
  });
}

// Each rank's times for collectives of the world and of pairs, with random real pauses between all.
std::vector<double> times_with_pauses(Member& world, unsigned seed) {
  std::mt19937 random(seed * 100 + world.rank);
  const auto pause = [&] {
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
  };
  const uint32_t first = world.rank / 2 * 2;
  const Member pair{world.rank % 2, 2, sub_communicator(world, {first, first + 1}, first),
                    world.stream};
  void* data = device_bytes(mebibyte);
  std::vector<double> times;
  for (const Member& group : {world, pair, pair, world}) {
    times.push_back(time_on(world.stream, [&] {
      pause();
      EXPECT_OK(HcclBroadcast(data, 1000 + 9000 * first * (group.size == 2), HCCL_DATA_TYPE_INT8, 1,
                              group.comm, group.stream));
      pause();
      EXPECT_OK(sum(group, data, 100'000));
      pause();
    }));
  }
  EXPECT_OK(HcclCommDestroy(pair.comm));
  return times;
}

TEST(Clock, TimesAreIdenticalHoweverTheRanksAreScheduled) {
  const std::filesystem::path record =
      testing::TempDir() + "plait-times-" + std::to_string(getpid());
  for (const char* product : {"atlas-800t-a2", "ascend-950"}) {
    std::set<std::string> outcomes;
    for (unsigned seed = 0; seed < 5; ++seed) {
      run_program({std::string("{servers: [2, 2], product: ") + product + "}"}, [&] {
        std::array<std::vector<double>, 4> times;
        with_communicator(
            [&](Member& member) { times[member.rank] = times_with_pauses(member, seed); });
        std::ostringstream exact;
        for (const auto& of_rank : times) {
          for (const double time : of_rank) exact << std::hexfloat << time << ' ';
        }
        write_file(record, exact.str());
      });
      outcomes.insert((std::ostringstream() << std::ifstream(record).rdbuf()).str());
    }
    EXPECT_THAT(outcomes, testing::ElementsAre(testing::Not(testing::IsEmpty()))) << product;
  }
  std::filesystem::remove(record);
}

}  // namespace
}  // namespace plait::cann
