// Algorithms that reach limits which the built-in ones reach only on huge calls.
#include "plait/algorithm.hpp"

namespace {

using namespace plait;

void meet_all(Fabric& fabric, Signal signal) {
  for (Rank peer = 0; peer < fabric.size(); ++peer) {
    if (peer != fabric.rank()) fabric.signal(Lane::main, peer, signal);
  }
  for (Rank peer = 0; peer < fabric.size(); ++peer) {
    if (peer != fabric.rank()) fabric.wait(Lane::main, peer, signal);
  }
}

/// An AllGather of one rank, which copies so many bytes at a time on a second lane.
auto copy_bytewise(Bytes between_joins) {
  return [between_joins](Fabric& fabric, const Hardware&, const Call& call) {
    constexpr Lane side{1};
    const Bytes length = call.input.at(0).length;
    for (Bytes begin = 0; begin < length; begin += between_joins) {
      fabric.signal(Lane::main, side, Signal{0});
      fabric.wait(side, Signal{0});
      for (Bytes at = begin; at < std::min(length, begin + between_joins); ++at) {
        fabric.copy(side, Slice{Region::output, at, 1}, Slice{Region::input, at, 1});
      }
      fabric.signal(side, Lane::main, Signal{0});
      fabric.wait(Lane::main, Signal{0});
    }
  };
}

auto barrier_on(Signal last) {
  return [last](Fabric& fabric, const Hardware&, const Call&) {
    meet_all(fabric, Signal{0});
    meet_all(fabric, last);
  };
}

}  // namespace

PLAIT_PLUGIN({"joins-often", "a task for each byte", {Op::allgather}, copy_bytewise(1000)},
             {"joins-once", "a task for each byte", {Op::allgather}, copy_bytewise(1 << 30)},
             {"signal-20", "uses a high signal", {Op::barrier}, barrier_on(Signal{20})},
             {"signal-40", "uses a high signal", {Op::barrier}, barrier_on(Signal{40})});
