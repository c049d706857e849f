#include <gmock/gmock.h>

#include "core/fabric/call.hpp"
#include "core/fabric/recorder.hpp"
#include "core/fabric/view.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

std::vector<std::pair<Bytes, Bytes>> ranges_of(const Blocks& blocks) {
  std::vector<std::pair<Bytes, Bytes>> ranges;
  for (int block = 0; block < blocks.size(); ++block) {
    const Slice slice = blocks.at(block);
    if (slice.length > 0) ranges.emplace_back(slice.offset, slice.end());
  }
  return ranges;
}

std::vector<std::string> tasks_of(const std::function<void(Fabric&)>& algorithm, Link link = {}) {
  Recorder recorder(1, 4, {}, [&](Rank) { return link; });
  algorithm(recorder);
  std::vector<std::string> tasks;
  recorder.take().for_each_task([&](const Task& task) {
    tasks.push_back(std::to_string(static_cast<int>(task.lane)) + ": " + describe(task));
  });
  return tasks;
}

TEST(Blocks, SplitEvenlyWithAShortTail) {
  const Blocks blocks = Blocks::split(scratch_at(100, 36), 4, 8);
  EXPECT_THAT(ranges_of(blocks), ElementsAre(Pair(100, 116), Pair(116, 132), Pair(132, 136)));
  EXPECT_EQ(blocks.total(), 36);
  EXPECT_EQ(blocks.extent(), scratch_at(100, 36));
  EXPECT_THAT(ranges_of(blocks.window(2, 4)),
              ElementsAre(Pair(102, 106), Pair(118, 122), Pair(134, 136)));
  EXPECT_THAT(ranges_of(blocks.every(0, 2, 2)), ElementsAre(Pair(100, 116), Pair(132, 136)));
  EXPECT_THAT(ranges_of(blocks.every(1, 2, 2)), ElementsAre(Pair(116, 132)));
}

TEST(Blocks, SplitByWeight) {
  const std::vector<double> weights{1, 0, 3, 1};
  EXPECT_THAT(ranges_of(Blocks::split(scratch_at(0, 38), weights, 4)),
              ElementsAre(Pair(0, 8), Pair(8, 32), Pair(32, 38)));
}

TEST(Repeat, MovesPeersAndBlocksWithTheIteration) {
  const Blocks blocks = Blocks::split(scratch_at(0, 20), 4, 8);
  const auto tasks = tasks_of([&](Fabric& fabric) {
    fabric.repeat(3, [&](Index step) {
      fabric.write(Lane::main, Ranks(0, 4)[2 + step], blocks[0 - step], blocks[0 - step]);
    });
  });
  // The last block is empty, so the second iteration issues nothing.
  EXPECT_THAT(tasks, ElementsAre("0: write scratch[0, 8) on rank 2 from scratch[0, 8)",
                                 "0: write scratch[16, 20) on rank 0 from scratch[16, 20)"));
}

TEST(Repeat, RefusesNestingAndAnIndexThatEscapes) {
  EXPECT_THAT(
      [] { tasks_of([](Fabric& f) { f.repeat(2, [&](Index) { f.repeat(2, [](Index) {}); }); }); },
      ThrowsMessage<RuleViolation>(HasSubstr("do not nest")));
  EXPECT_THAT([] { tasks_of([](Fabric& f) { f.wait(Lane::main, Ranks(0, 4)[Index{0, 1}], {}); }); },
              ThrowsMessage<RuleViolation>(HasSubstr("outside its repeat")));
}

TEST(Signals, OfRankMinusOneAreNotTakenForThoseOfALane) {
  EXPECT_THAT([] { tasks_of([](Fabric& f) { f.signal(Lane::main, -1, {}); }); },
              ThrowsMessage<RuleViolation>(HasSubstr("only ranks 0 to 3")));
  EXPECT_THAT([] { tasks_of([](Fabric& f) { f.wait(Lane::main, -1, {}); }); },
              ThrowsMessage<RuleViolation>(HasSubstr("only ranks 0 to 3")));
}

TEST(LaneScope, FollowsTheVendorsRoceHandshakeAndReducesAfterwardsIfItMust) {
  const Link roce{.kind = LinkKind::roce, .reads = false, .posted = true, .scratch_only = true};
  const auto step = [](Fabric& fabric) {
    LaneScope(fabric, DataType::int64, ReduceOp::sum)
        .exchange(Exchange({.detour = 64})
                      .send(2, scratch_at(0, 8), scratch_at(0, 8), reducing)
                      .receive(0, scratch_at(8, 8), reducing));
  };
  EXPECT_THAT(tasks_of(step, roce),
              ElementsAre("0: signal 0 to rank 0", "0: wait for signal 0 from rank 2",
                          "0: write scratch[64, 72) on rank 2 from scratch[0, 8)",
                          "0: signal 1 to rank 2", "0: wait for signal 1 from rank 0",
                          "0: signal 2 to rank 0", "0: reduce scratch[8, 16) from scratch[72, 80)",
                          "0: wait for signal 2 from rank 2"));
}

TEST(LaneScope, ForksOnlyForBranchesThatDoSomething) {
  const auto branches = [](Fabric& fabric) {
    LaneScope(fabric, DataType::fp32, ReduceOp::sum)
        .concurrently({[](LaneScope&) {},
                       [](LaneScope& s) { s.copy(scratch_at(0, 4), scratch_at(4, 4)); },
                       [](LaneScope&) {}});
  };
  EXPECT_THAT(tasks_of(branches),
              ElementsAre("0: signal 0 to lane 1", "1: wait for signal 0 from another lane",
                          "1: copy scratch[0, 4) from scratch[4, 8)", "1: signal 1 to lane 0",
                          "0: wait for signal 1 from another lane"));
}

TEST(UserView, FindsScatteredBlocksAndMergesNeighbours) {
  const UserView view(
      Blocks({{Region::input, 40, 8}, {Region::input, 48, 8}, {Region::input, 0, 8}}), 100);
  const auto pieces = view.pieces(scratch_at(104, 16));
  ASSERT_EQ(pieces.size(), 2);
  EXPECT_EQ(pieces[0].user, (Slice{Region::input, 44, 12}));
  EXPECT_EQ(pieces[1].user, (Slice{Region::input, 0, 4}));
  EXPECT_EQ(pieces[1].scratch, scratch_at(116, 4));
}

TEST(Calls, RefuseACollectiveThatDoesNotFit) {
  const auto refuses = [](const Collective& collective, const char* message) {
    EXPECT_THAT([&] { Calls(collective, 2); }, ThrowsMessage<InputError>(HasSubstr(message)));
  };
  refuses({.op = Op::broadcast, .root = 2}, "root 2 is not in the group");
  refuses({.op = Op::alltoallv, .counts = {1, 2}}, "takes 4 counts");
  refuses({.count = Count{1} << 35}, "above HCCL's limit");
  refuses({.op = Op::sendrecv, .messages = {{1, 1, 4}}}, "two different ranks");
}

}  // namespace
}  // namespace plait
