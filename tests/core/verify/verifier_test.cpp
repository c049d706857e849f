#include <gmock/gmock.h>

#include <random>
#include <tuple>

#include "core/verify/specimens.hpp"

namespace plait::verify {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr Count four_elements = 4;

std::string verdict(const Program& program, const Hardware& hardware,
                    const Collective& collective = {Op::allreduce, four_elements}) {
  return violation_of([&] { prove(hardware, subject_of(program, hardware, collective)); });
}

Proof proof_of(const Program& program, int ranks, Count count) {
  const Hardware hardware = hardware_of(ranks);
  return prove(hardware, subject_of(program, hardware, {Op::allreduce, count}));
}

std::vector<Collective> moving_collectives() {
  const std::vector<Count> matrix{1, 2, 0, 4, 5, 6, 0, 8, 9};
  return {{Op::allgather, 5},
          {.op = Op::broadcast, .count = 5, .root = 2},
          {.op = Op::scatter, .count = 5, .root = 1},
          {Op::alltoall, 5},
          {Op::sendrecv, 5},
          {.op = Op::allgatherv, .counts = {3, 0, 7}},
          {.op = Op::alltoallv, .counts = matrix},
          {.op = Op::alltoallvc, .counts = matrix},
          {.op = Op::batch_sendrecv, .messages = {{0, 1, 3}, {2, 1, 4}, {1, 0, 5}, {1, 1, 2}}}};
}

TEST(Verifier, ProvesRightSchedules) {
  for (const int ranks : {1, 2, 3, 9}) {
    for (const Count count : {0, 1, 7, 36}) {
      SCOPED_TRACE(testing::Message() << ranks << " ranks, " << count << " elements");
      EXPECT_EQ(verdict(ring_allreduce, hardware_of(ranks, roce_link), {Op::allreduce, count}), "");
      EXPECT_EQ(verdict(mesh_allreduce, hardware_of(ranks), {Op::allreduce, count}), "");
    }
  }
}

TEST(Verifier, KnowsWhatEveryMovingOperatorMeans) {
  const Hardware hardware = hardware_of(3, roce_link);
  for (const Collective& collective : moving_collectives()) {
    SCOPED_TRACE(name(collective.op));
    EXPECT_EQ(verdict(direct_moves, hardware, collective), "");
    EXPECT_THAT(verdict([](Fabric&, const Call&) {}, hardware, collective),
                AllOf(HasSubstr("wrong output"), HasSubstr("no task writes it")));
  }
}

TEST(Verifier, FindsASignalThatOnlyTheNextCallLoses) {
  const Program one_way = [](Fabric& fabric, const Call&) {
    if (fabric.rank() == 0) fabric.signal(main_lane, 1, ready);
    if (fabric.rank() == 1) fabric.wait(main_lane, 0, ready);
  };
  EXPECT_EQ(verdict(one_way, hardware_of(2), {Op::alltoall, 0}),
            "lost signal: the next call may repeat rank 0, lane 0, task 0 (signal 0 to rank 1) "
            "before rank 1 has consumed it");
}

TEST(Verifier, FindsASignalThatOnlyAnotherAlgorithmLoses) {
  const auto ping_pong = [](Signal ping, Signal pong) {
    const Program program = [=](Fabric& fabric, const Call&) {
      if (fabric.rank() == 0) fabric.signal(main_lane, 1, ping);
      fabric.wait(main_lane, 1 - fabric.rank(), fabric.rank() == 0 ? pong : ping);
      if (fabric.rank() == 1) fabric.signal(main_lane, 0, pong);
    };
    return verdict(program, hardware_of(2), {Op::alltoall, 0});
  };
  EXPECT_EQ(ping_pong(ready, sent), "");
  // Plait's own algorithms never raise signal 5, but another plugin may end with it.
  for (const Signal ping : {sent, Signal{5}}) {
    EXPECT_THAT(ping_pong(ping, taken), HasSubstr("may find rank 1 still in the call before"));
  }
  EXPECT_THAT(ping_pong(ready, ready),
              HasSubstr("the next call may repeat rank 1, lane 0, task 1 (signal 0 to rank 0)"));
}

// Two calls are joined into one schedule, so that the race checker itself sees how they overlap.
// This checks the verifier's rules about the calls before and after against an independent result.
TEST(Verifier, ProvesOnlyCallsThatCanFollowEachOther) {
  constexpr int ranks = 3;
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const auto is_proved = [](const Program& program) {
    return verdict(program, hardware_of(ranks, roce_link), {Op::alltoall, 0}).empty();
  };
  std::vector<Program> proved;
  for (int attempt = 0; attempt < 4000; ++attempt) {
    std::vector<std::tuple<Rank, Rank, Signal>> signals(2 + below(4));
    for (auto& [from, to, signal] : signals) {
      from = below(ranks);
      to = (from + 1 + below(ranks - 1)) % ranks;
      signal = below(2) == 0 ? ready : Signal{5};
    }
    const Program program = [signals](Fabric& fabric, const Call&) {
      for (const auto& [from, to, signal] : signals) {
        if (fabric.rank() == from) fabric.signal(main_lane, to, signal);
        if (fabric.rank() == to) fabric.wait(main_lane, from, signal);
      }
    };
    if (is_proved(program)) proved.push_back(program);
  }
  ASSERT_GT(proved.size(), 30);
  for (int attempt = 0; attempt < 500; ++attempt) {
    const Program& earlier = proved[random() % proved.size()];
    const Program& later = proved[random() % proved.size()];
    ASSERT_TRUE(is_proved([&](Fabric& fabric, const Call& call) {
      earlier(fabric, call);
      later(fabric, call);
    }));
  }
}

TEST(Verifier, FindsAReadThatOutlastsTheCallOfItsPeer) {
  const Program hasty = [](Fabric& fabric, const Call& call) {
    if (fabric.rank() == 0) {
      fabric.copy(main_lane, scratch(0, 16), call.parcels[0].slice);
      fabric.signal(main_lane, 1, ready);
    } else {
      fabric.wait(main_lane, 0, ready);
      fabric.read(main_lane, 0, output(0, 16), scratch(0, 16));
    }
  };
  EXPECT_EQ(
      verdict(hasty, hardware_of(2), {Op::sendrecv, four_elements}),
      "race on scratch[0, 16) of rank 0: the operator that rank 0 runs after the call is not "
      "ordered with rank 1, lane 0, task 1 (read output[0, 16) from scratch[0, 16) on rank 0)");
}

TEST(Verifier, HoldsAPostedSourceUntilItsAcknowledgement) {
  const Program impatient = [](Fabric& fabric, const Call& call) {
    const Rank peer = 1 - fabric.rank();
    fabric.copy(main_lane, scratch(0, 16), call.input.at(0));
    fabric.signal(main_lane, peer, ready);
    fabric.wait(main_lane, peer, ready);
    fabric.write(main_lane, peer, scratch(16, 16), scratch(0, 16));
    fabric.signal(main_lane, peer, sent);
    fabric.wait(main_lane, peer, sent);
    fabric.reduce(main_lane, scratch(0, 16), scratch(16, 16));
    fabric.copy(main_lane, call.output.at(0), scratch(0, 16));
  };
  EXPECT_EQ(verdict(impatient, hardware_of(2)), "");
  EXPECT_THAT(verdict(impatient, hardware_of(2, roce_link)),
              AllOf(HasSubstr("race on scratch[0, 16)"), HasSubstr("before its acknowledgement")));
}

TEST(Verifier, FindsWhatBreaksOnlyInPlace) {
  const Program clobbers = [](Fabric& fabric, const Call& call) {
    fabric.copy(main_lane, scratch(0, 16), call.input.at(0));
    exchange(fabric, 1 - fabric.rank(), 1 - fabric.rank(), scratch(16, 16), scratch(0, 16));
    fabric.copy(main_lane, call.output.at(0), scratch(16, 16));
    fabric.copy(main_lane, scratch(0, 16), call.input.at(0));
    fabric.reduce(main_lane, call.output.at(0), scratch(0, 16));
  };
  EXPECT_THAT(verdict(clobbers, hardware_of(2)),
              AllOf(HasSubstr("in place: wrong output"), HasSubstr("counts rank 1 twice"),
                    HasSubstr("stems from rank 0, lane 0, task 10 (reduce")));
}

TEST(Verifier, LetsUndefinedBytesMoveButNotReachAnOutput) {
  const auto padded = [](Bytes taken_from) -> Program {
    return [=](Fabric& fabric, const Call& call) {
      fabric.copy(main_lane, scratch(0, 16), call.input.at(0));
      fabric.copy(main_lane, scratch(64, 32), scratch(0, 32));
      fabric.copy(main_lane, call.output.at(0), scratch(taken_from, 16));
    };
  };
  EXPECT_EQ(verdict(padded(64), hardware_of(1)), "");
  EXPECT_THAT(verdict(padded(80), hardware_of(1)),
              HasSubstr("holds undefined bytes; they were read by rank 0, lane 0, task 1"));
  EXPECT_THAT(
      verdict(padded(68), hardware_of(1)),
      HasSubstr("output[0, 12) on rank 0 should be input[0, 12) reduced over all ranks, but "
                "starts at byte 4"));
}

TEST(Verifier, RefusesReductionsOfDataThatLiesAcrossElements) {
  const Program askew = [](Fabric& fabric, const Call& call) {
    fabric.copy(main_lane, scratch(1, 16), call.input.at(0));
    exchange(fabric, 1 - fabric.rank(), 1 - fabric.rank(), scratch(32, 20), scratch(0, 20));
    fabric.reduce(main_lane, scratch(0, 20), scratch(32, 20));
    fabric.copy(main_lane, call.output.at(0), scratch(1, 16));
  };
  EXPECT_THAT(verdict(askew, hardware_of(2)), HasSubstr("not whole elements"));
}

TEST(Verifier, KeepsTheGapsBetweenBlocksForTheCaller) {
  Call call{.op = Op::allgatherv, .input = input(0, 8), .output = output(8, 8)};
  const auto copying = [&](Bytes from) {
    const Program program = [&](Fabric& fabric, const Call&) {
      fabric.copy(main_lane, output(from, 8), input(0, 8));
      fabric.copy(main_lane, output(8, 8), input(0, 8));
    };
    const Hardware hardware = hardware_of(1);
    return violation_of([&] {
      prove(hardware, {[&](Rank) { return call; },
                       [&](Rank) { return schedule_of(program, hardware, 0, call); }});
    });
  };
  EXPECT_EQ(copying(8), "");
  EXPECT_THAT(copying(4), HasSubstr("output[4, 8) on rank 0 belongs to no block"));
}

TEST(Verifier, ExplainsDeadlocks) {
  const Program polite = [](Fabric& fabric, const Call&) {
    fabric.wait(main_lane, (fabric.rank() + 1) % fabric.size(), ready);
    fabric.signal(main_lane, (fabric.rank() + fabric.size() - 1) % fabric.size(), ready);
  };
  EXPECT_EQ(
      verdict(polite, hardware_of(2)),
      "deadlock: rank 0, lane 0, task 0 (wait for signal 0 from rank 1) is held up by rank 1, "
      "lane 0, task 0 (wait for signal 0 from rank 0), which is held up by the first");
  EXPECT_THAT(verdict(polite, hardware_of(9)), HasSubstr("a cycle of 9 lanes"));
  const Program forlorn = [&](Fabric& fabric, const Call& call) {
    if (fabric.rank() != 3) polite(fabric, call);
  };
  EXPECT_EQ(verdict(forlorn, hardware_of(4)),
            "deadlock: rank 2, lane 0, task 0 (wait for signal 0 from rank 3) waits for a signal "
            "that never comes");
}

TEST(Verifier, MakesABarrierWaitForEveryRank) {
  const Program one_step = [](Fabric& fabric, const Call&) {
    exchange(fabric, (fabric.rank() + 1) % fabric.size(),
             (fabric.rank() + fabric.size() - 1) % fabric.size(), {}, {});
  };
  EXPECT_EQ(verdict(one_step, hardware_of(3), {Op::barrier}), "");
  EXPECT_THAT(verdict(one_step, hardware_of(8), {Op::barrier}), HasSubstr("can leave the barrier"));
}

TEST(Verifier, TellsHowReproducibleTheBitsAre) {
  const Proof mesh = proof_of(mesh_allreduce, 4, 8);
  EXPECT_TRUE(mesh.ranks_agree);
  EXPECT_EQ(mesh.determinism, Determinism::strict);
  EXPECT_EQ(mesh.tree, "(((0 1) 2) 3)");
  EXPECT_EQ(mesh.tasks, 4 * (1 + 3 * 9 + 4));

  const Proof ring = proof_of(ring_allreduce, 4, 8);
  EXPECT_TRUE(ring.ranks_agree);
  EXPECT_EQ(ring.determinism, Determinism::repeatable);
  EXPECT_EQ(ring.tree, "");
  // On two ranks, the blocks differ only in the order of two operands.
  EXPECT_EQ(proof_of(ring_allreduce, 2, 8).tree, "(0 1)");

  const Program own_first = [](Fabric& fabric, const Call& call) {
    mesh_allreduce(fabric, call);
    fabric.copy(main_lane, call.output.at(0), scratch(Bytes{16} * fabric.rank(), 16));
    for (const int distance : {1, 2}) {
      fabric.reduce(main_lane, call.output.at(0),
                    scratch(Bytes{16} * ((fabric.rank() + distance) % 3), 16));
    }
  };
  EXPECT_FALSE(proof_of(own_first, 3, four_elements).ranks_agree);
}

TEST(Verifier, AllowsRacingReductionsOnlyWhereDeclared) {
  const auto pile_up = [](bool declared) -> Program {
    return [=](Fabric& fabric, const Call& call) {
      if (declared) fabric.allow_unordered_reductions();
      fabric.copy(main_lane, scratch(0, 16), call.input.at(0));
      if (fabric.rank() != 0) {
        fabric.wait(main_lane, 0, ready);
        fabric.write_reduce(main_lane, 0, scratch(0, 16), scratch(0, 16));
        return fabric.signal(main_lane, 0, sent);
      }
      for (const Rank peer : {1, 2}) fabric.signal(main_lane, peer, ready);
      for (const Rank peer : {1, 2}) fabric.wait(main_lane, peer, sent);
      fabric.copy(main_lane, call.output.at(0), scratch(0, 16));
    };
  };
  const Hardware hardware = hardware_of(3);
  const Collective reduce{Op::reduce, four_elements};
  EXPECT_THAT(verdict(pile_up(false), hardware, reduce), HasSubstr("race on scratch[0, 16)"));
  EXPECT_EQ(prove(hardware, subject_of(pile_up(true), hardware, reduce)).determinism,
            Determinism::none);
}

}  // namespace
}  // namespace plait::verify
