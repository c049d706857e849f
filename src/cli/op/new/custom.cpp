// An AllGather around a ring. In each step, a rank passes on the block that it last received.
// Blocks travel through scratch, the only memory that a peer or a NIC can address.
#include <algorithm>
#include <plait/algorithm.hpp>

namespace {

using namespace plait;

constexpr Lane lane = Lane::main;
constexpr Signal ready{0};     // You may write to my inbox.
constexpr Signal sent{1};      // I have written to yours.
constexpr Signal received{2};  // Your data is here, so you may change its source.

void allgather(Fabric& fabric, const Hardware& hardware, const Call& call) {
  const Rank rank = fabric.rank();
  const Rank next = (rank + 1) % hardware.ranks;
  const Rank previous = (rank + hardware.ranks - 1) % hardware.ranks;
  const Bytes share = call.input.total();
  const Bytes most = hardware.limits.scratch / 2;

  fabric.copy(lane, call.output.at(rank), call.input.at(0));
  for (Bytes done = 0; done < share; done += most) {
    const Bytes length = std::min(most, share - done);
    const Blocks blocks = call.output.window(done, length);
    const Slice outbox{Region::scratch, 0, length};
    const Slice inbox{Region::scratch, length, length};

    fabric.repeat(hardware.ranks - 1, [&](Index step) {
      fabric.copy(lane, outbox, blocks[rank - step]);
      fabric.signal(lane, previous, ready);
      fabric.wait(lane, next, ready);
      fabric.write(lane, next, inbox, outbox);
      fabric.signal(lane, next, sent);
      fabric.wait(lane, previous, sent);
      fabric.signal(lane, previous, received);
      fabric.copy(lane, blocks[rank - step - 1], inbox);
      fabric.wait(lane, next, received);
    });
  }
}

}  // namespace

PLAIT_PLUGIN({.name = "custom",
              .summary = "a ring, staged through scratch",
              .ops = {Op::allgather},
              .run = allgather});
