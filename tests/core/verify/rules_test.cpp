#include <gmock/gmock.h>

#include "core/verify/specimens.hpp"

namespace plait::verify {
namespace {

using Body = std::function<void(Fabric&)>;
constexpr Lane helper{1};
constexpr Limits tight{.scratch = 1024, .lanes = 3, .signals = 100};

// Rank 0 of an allreduce of 64 bytes, whose link to rank 1 is a mesh and to the others RoCE.
std::string broken_rule(const Body& body, ReduceOp reduction = ReduceOp::sum) {
  const Hardware hardware{4, [](Rank, Rank peer) { return peer == 1 ? mesh_link : roce_link; },
                          tight};
  const Call call = Calls({Op::allreduce, 16, DataType::fp32, reduction}, hardware.ranks)(0);
  const Schedule schedule =
      schedule_of([&](Fabric& f, const Call&) { body(f); }, hardware, 0, call);
  const auto at = [&](Depth depth) {
    return violation_of([&] { check_rules(hardware, 0, call, schedule, depth); });
  };
  EXPECT_EQ(at(Depth::quick), at(Depth::every_iteration));
  return at(Depth::quick);
}

void fork_helper(Fabric& f) {
  f.signal(main_lane, helper, ready);
  f.wait(helper, ready);
}

void join_helper(Fabric& f) {
  f.signal(helper, main_lane, ready);
  f.wait(main_lane, ready);
}

void expect_broken(std::initializer_list<std::pair<const char*, Body>> cases) {
  for (const auto& [message, body] : cases) {
    EXPECT_THAT(broken_rule(body), testing::HasSubstr(message));
  }
}

TEST(Rules, NameTheRankLaneTaskAndBytes) {
  EXPECT_EQ(broken_rule([](Fabric& f) {
              fork_helper(f);
              f.copy(helper, output(60, 8), input(0, 8));
            }),
            "rank 0, lane 1, task 2 (copy output[60, 68) from input[0, 8)): out of bounds: "
            "output[60, 68) lies outside the 64 bytes of that buffer");
}

TEST(Rules, CoverOperands) {
  expect_broken({
      {"out of bounds", [](Fabric& f) { f.copy(main_lane, scratch(1020, 8), input(0, 8)); }},
      {"out of bounds", [](Fabric& f) { f.copy(main_lane, scratch(0, 8), input(~Bytes{3}, 8)); }},
      {"differ in length", [](Fabric& f) { f.copy(main_lane, scratch(0, 8), input(0, 4)); }},
      {"must not be written", [](Fabric& f) { f.copy(main_lane, input(0, 8), scratch(0, 8)); }},
      {"whole elements", [](Fabric& f) { f.reduce(main_lane, output(2, 8), input(0, 8)); }},
      {"whole elements", [](Fabric& f) { f.reduce(main_lane, output(0, 6), input(0, 6)); }},
      {"overlap", [](Fabric& f) { f.copy(main_lane, scratch(4, 8), scratch(0, 8)); }},
      {"overlap", [](Fabric& f) { f.reduce(main_lane, scratch(0, 8), scratch(0, 8)); }},
  });
}

TEST(Rules, CoverLinks) {
  expect_broken({
      {"only a peer's scratch",
       [](Fabric& f) { f.write(main_lane, 1, output(0, 8), input(0, 8)); }},
      {"only a peer's scratch", [](Fabric& f) { f.read(main_lane, 1, output(0, 8), input(0, 8)); }},
      {"no reads", [](Fabric& f) { f.read(main_lane, 2, scratch(0, 8), scratch(0, 8)); }},
      {"must lie in scratch", [](Fabric& f) { f.write(main_lane, 2, scratch(0, 8), input(0, 8)); }},
      {"no signal from", [](Fabric& f) { f.write(main_lane, 1, scratch(0, 8), input(0, 8)); }},
      {"no channel to itself", [](Fabric& f) { f.signal(main_lane, 0, ready); }},
      {"only ranks 0 to 3", [](Fabric& f) { f.signal(main_lane, 4, ready); }},
      {"only ranks 0 to 3", [](Fabric& f) { f.write(main_lane, -1, scratch(0, 8), input(0, 8)); }},
      {"only ranks 0 to 3",
       [](Fabric& f) {
         f.repeat(2, [&](Index i) { f.signal(main_lane, Ranks(1, 2, -2)[i], ready); });
       }},
  });
  const Body in_flight = [](Fabric& f) { exchange(f, 1, 1, scratch(0, 8), input(0, 8), true); };
  EXPECT_EQ(broken_rule(in_flight), "");
  EXPECT_THAT(broken_rule(in_flight, ReduceOp::prod), testing::HasSubstr("prod of fp32 in flight"));
}

TEST(Rules, CoverBudgets) {
  const auto signals = [](int highest) -> Body {
    return [=](Fabric& f) {
      fork_helper(f);
      join_helper(f);
      f.signal(main_lane, 1, static_cast<Signal>(highest));
      f.signal(main_lane, 2, ready);
    };
  };
  EXPECT_EQ(broken_rule(signals(48)), "");
  expect_broken({
      {"2 channels of 50 signals, and 2 for lanes, exceed the device's 100", signals(49)},
      {"has 64 signals", signals(64)},
      {"has 3 lanes", [](Fabric& f) { f.signal(main_lane, Lane{3}, ready); }},
  });
}

TEST(Rules, CoverTheOrderOfLanes) {
  const auto after_fork = [](const Body& body) -> Body {
    return [=](Fabric& f) {
      fork_helper(f);
      body(f);
    };
  };
  expect_broken({
      {"not forked", [](Fabric& f) { join_helper(f); }},
      {"not joined", fork_helper},
      {"deadlock", [](Fabric& f) { f.wait(main_lane, ready); }},
      {"leftover", [](Fabric& f) { f.signal(main_lane, helper, ready); }},
      {"lost signal", after_fork(fork_helper)},
      {"one channel at a time", after_fork([](Fabric& f) {
         f.signal(main_lane, 1, ready);
         f.wait(helper, 1, ready);
       })},
      {"issued before, but runs after",
       [](Fabric& f) {
         f.wait(helper, ready);
         f.signal(helper, 2, sent);
         f.signal(main_lane, 2, ready);
         f.signal(main_lane, helper, ready);
       }},
  });
  EXPECT_EQ(broken_rule([](Fabric& f) {
              f.wait(main_lane, 1, ready);
              f.wait(helper, ready);
              f.write(helper, 1, scratch(0, 8), input(0, 8));
              f.signal(main_lane, helper, ready);
              join_helper(f);
              f.signal(main_lane, 1, sent);
            }),
            "");
}

TEST(Rules, FindABugInTheMiddleOfARepeat) {
  const auto filling = [](const Blocks& to, const Blocks& from) -> Body {
    return [=](Fabric& f) {
      f.repeat(20, [&](Index i) { f.copy(main_lane, to[i + 10], from[i + 10]); });
    };
  };
  const Blocks same = Blocks::strided(input(0, 8), 20, 0);
  EXPECT_EQ(broken_rule(filling(Blocks::strided(scratch(0, 8), 20, 53), same)), "");
  expect_broken({
      {"task 9 (copy scratch[1026, 1034)", filling(Blocks::strided(scratch(0, 8), 20, 54), same)},
      {"differ in length", filling(Blocks::split(scratch(0, 156), 20, 4), same)},
      {"no channel to itself",
       [](Fabric& f) {
         const Ranks peers({1, 1, 1, 1, 0, 1, 1, 1, 1});
         f.repeat(9, [&](Index i) { f.signal(main_lane, peers[i], ready); });
       }},
  });
}

TEST(Rules, DoNotWalkALongRepeat) {
  const Program endless = [](Fabric& f, const Call&) {
    const Blocks slots = Blocks::split(scratch(0, 1000), 7, 4);
    f.repeat(std::int64_t{1} << 50, [&](Index i) {
      fork_helper(f);
      join_helper(f);
      exchange(f, 1, 1, slots[i], slots[i], true);
    });
  };
  const Hardware hardware = hardware_of(2, roce_link, tight);
  EXPECT_NO_THROW(check_rules(hardware, 0, {}, schedule_of(endless, hardware, 0, {})));
}

}  // namespace
}  // namespace plait::verify
