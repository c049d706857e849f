#include "core/verify/race_checker.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

#include <bitset>
#include <random>

namespace plait::verify {
namespace {

using testing::HasSubstr;

constexpr QueueId first{1};
constexpr QueueId second{2};
constexpr QueueId host{3};
constexpr Address here{RegionId{1}};
constexpr Address there{RegionId{2}};

DeviceTask flag(Verb verb, std::uint64_t notify, Rank peer = no_peer) {
  return {.verb = verb, .peer = peer, .notify = NotifyId{notify}};
}

DeviceTask transfer(Verb verb, Address to, Address from, Rank peer = no_peer) {
  return {.verb = verb, .peer = peer, .to = to, .from = from, .length = 8};
}

class Races : public testing::Test {
 protected:
  std::string run(QueueId queue, const DeviceTask& task) {
    return checker.execute({queue, issued++, task.peer != no_peer}, task).value_or("");
  }
  void pass(QueueId queue, const DeviceTask& task) { EXPECT_EQ(run(queue, task), ""); }

  RaceChecker checker;
  std::uint64_t issued = 0;
};

TEST_F(Races, EventsAndSynchronisationOrderAccesses) {
  EXPECT_FALSE(checker.write({host}, here, 8));
  checker.follow(first, checker.mark(host));
  pass(first, transfer(Verb::copy, there, here));
  EXPECT_EQ(checker.read({host, 7}, {there.region, 6}, 8),
            "race on region 2 [6, 8): queue 3, task 7 (copy) is not ordered with queue 1, task 0 "
            "(copy)");
  const Moment done = checker.mark(first);
  checker.remove_queue(first);
  EXPECT_FALSE(checker.is_after(host, done));
  checker.follow(host, done);
  EXPECT_TRUE(checker.is_after(host, done));
  EXPECT_FALSE(checker.write({host}, there, 8));
}

TEST_F(Races, ACopyOntoItselfTouchesNothing) {
  pass(first, transfer(Verb::copy, here, there));
  pass(second, transfer(Verb::copy, here, here));
  EXPECT_THAT(run(first, transfer(Verb::copy, {here.region, 4}, here)), HasSubstr("overlap"));
}

TEST_F(Races, ARemovedRegionHasNoPast) {
  EXPECT_FALSE(checker.write({first}, here, 8));
  checker.remove_region(here.region);
  EXPECT_FALSE(checker.write({second}, here, 8));
}

TEST_F(Races, OnlyALaterSignalOfItsChannelCompletesAPostedWrite) {
  pass(first, flag(Verb::signal, 1, 1));
  pass(first, transfer(Verb::write, there, here, 1));
  pass(first, transfer(Verb::write_reduce, there, here, 1));
  pass(second, flag(Verb::wait, 1, 0));
  checker.follow(second, checker.mark(first));
  EXPECT_THAT(*checker.read({second}, there, 1), HasSubstr("does not wait for the arrival"));
  EXPECT_THAT(checker.leftovers(), testing::ElementsAre(HasSubstr("leftover write")));

  pass(first, flag(Verb::signal, 2, 1));
  pass(second, flag(Verb::wait, 2, 0));
  EXPECT_FALSE(checker.read({second}, there, 8));
  EXPECT_THAT(*checker.write({first}, here, 1), HasSubstr("before its acknowledgement"));
  checker.follow(first, checker.mark(second));
  EXPECT_FALSE(checker.write({first}, here, 8));
  EXPECT_FALSE(checker.remove_channel({}));
}

TEST_F(Races, ASignalIsRaisedAgainOnlyAfterItsWait) {
  pass(first, flag(Verb::signal, 1));
  pass(second, flag(Verb::wait, 1));
  EXPECT_THAT(run(first, flag(Verb::signal, 1)), HasSubstr("lost signal"));
  EXPECT_THAT(*checker.remove_notify(NotifyId{1}), HasSubstr("leftover signal"));
  EXPECT_THAT(checker.leftovers(), testing::IsEmpty());
}

TEST_F(Races, TwoWaitsForOneSignalAreOrdered) {
  pass(first, flag(Verb::signal, 1));
  pass(first, flag(Verb::wait, 1));
  pass(first, flag(Verb::signal, 1));
  EXPECT_THAT(run(second, flag(Verb::wait, 1)), HasSubstr("stolen signal"));
}

TEST_F(Races, APostedChannelRunsInTheOrderOfIssue) {
  issued = 10;
  pass(first, flag(Verb::signal, 1, 1));
  EXPECT_THAT(run(second, flag(Verb::signal, 2, 1)), HasSubstr("channel out of order"));
  issued = 5;
  EXPECT_THAT(run(second, flag(Verb::signal, 3, 1)), HasSubstr("issued before, but runs after"));
}

TEST_F(Races, MemoryDoesNotGrowWithTheTasks) {
  const auto heap_after = [&](std::uint32_t begin, std::uint32_t end) {
    for (std::uint32_t round = begin; round < end; ++round) {
      const QueueId stream{100 + round};
      const Address buffer{RegionId{100 + round}};
      checker.follow(stream, checker.mark(host));
      pass(stream, transfer(Verb::copy, buffer, here));
      pass(stream, transfer(Verb::write, there, buffer, 1));
      pass(stream, flag(Verb::signal, 1, 1));
      pass(second, flag(Verb::wait, 1, 0));
      checker.follow(host, checker.mark(second));
      checker.remove_queue(stream);
      checker.remove_region(buffer.region);
    }
    return mallinfo2().uordblks;
  };
  const std::size_t early = heap_after(0, 100);
  EXPECT_LT(heap_after(100, 10000), early + 4096);
}

// Random programs, judged by the transitive closure of their edges and by pairs of accesses.
class Oracle {
 public:
  static constexpr int most_tasks = 256;

  // Whether the task races with an earlier one.
  bool add(int queue, const DeviceTask& task) {
    Past past;
    for (std::size_t earlier = 0; earlier < tasks_.size(); ++earlier) {
      const bool raises = task.verb == Verb::wait && tasks_[earlier].notify == task.notify;
      if (queues_[earlier] == queue || raises) (past |= pasts_[earlier]).set(earlier);
    }
    bool races = false;
    for (std::size_t earlier = 0; earlier < tasks_.size(); ++earlier) {
      const DeviceTask& other = tasks_[earlier];
      const auto meet = [&](Address a, Address b) {
        return a.offset < b.offset + other.length && b.offset < a.offset + task.length;
      };
      const bool commute = task.verb == Verb::reduce && other.verb == Verb::reduce;
      races |= !past[earlier] && (meet(task.to, other.from) || meet(task.from, other.to) ||
                                  (meet(task.to, other.to) && !commute));
    }
    tasks_.push_back(task);
    queues_.push_back(queue);
    pasts_.push_back(past);
    return races;
  }

 private:
  using Past = std::bitset<most_tasks>;
  std::vector<DeviceTask> tasks_;
  std::vector<int> queues_;
  std::vector<Past> pasts_;
};

TEST(RaceChecker, AgreesWithATransitiveClosure) {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  int races = 0;
  constexpr int programs = 300;
  for (int program = 0; program < programs; ++program) {
    RaceChecker checker;
    // Idle queues spread the busy ones over several pages of the clocks.
    for (std::uint32_t queue = 0; queue < 400; ++queue) checker.mark(QueueId{queue});
    Oracle oracle;
    std::vector<std::uint64_t> raised;
    for (int number = 1; number < Oracle::most_tasks; ++number) {
      DeviceTask task = flag(Verb::signal, number);
      if (below(4 + program % 40) == 0) {
        task = transfer(below(2) == 0 ? Verb::copy : Verb::reduce, here, here);
        task.length = 1 + below(12);
        task.to.offset = below(200);
        task.from.offset = (task.to.offset + 12 + below(176)) % 200;
      } else if (raised.empty() || below(3) == 0) {
        raised.push_back(number);
      } else {
        std::swap(raised[below(raised.size())], raised.back());
        task = flag(Verb::wait, raised.back());
        raised.pop_back();
      }
      const int queue = below(6) * 64;
      const bool expected = oracle.add(queue, task);
      const TaskContext step{.queue = static_cast<QueueId>(queue), .commutes = true};
      ASSERT_EQ(checker.execute(step, task).has_value(), expected) << program << ", " << number;
      races += expected ? 1 : 0;
      if (expected) break;
    }
  }
  EXPECT_GT(races, programs / 10);
  EXPECT_LT(races, programs);
}

}  // namespace
}  // namespace plait::verify
