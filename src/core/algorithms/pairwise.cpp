// Pairwise AlltoAll. In step j a rank sends to rank + j and receives from rank - j, so that no NIC
// ever carries two flows.
//
// It costs (p-1) * (alpha + n/p*beta); with uneven blocks, each step lasts as long as its longest.
#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {
namespace {

// Scratch holds what leaves and what arrives in one step.
Bytes pairwise_window(const Team& team, const Call& call) {
  const Bytes room = all_scratch(team).length / 2;
  return window_for(call.op == Op::alltoall ? call.input.longest() : room, room, 1, team, call);
}

}  // namespace

std::optional<std::string> pairwise_obstacle(const Team& team, const Call& call) {
  if (pairwise_window(team, call) == 0) return scratch_too_small(team);
  return too_many_channels(team, team.size() - 1);
}

void run_pairwise(Fabric& fabric, const Team& team, const Call& call) {
  LaneScope scope(fabric, call.type, call.reduction);
  const Group all = team.shape().all.group(fabric.rank());
  const Bytes window = pairwise_window(team, call);

  const auto swap = [&](const Blocks& sent, const Blocks& received, Index to, Index from,
                        Index sent_block, Index received_block) {
    const Blocks outbox = all.link.scratch_only ? sent.moved_to(Region::scratch, window, 0) : sent;
    const Operand inbox = received.moved_to(Region::scratch, 0, 0)[received_block];
    if (all.link.scratch_only) scope.copy(outbox[sent_block], sent[sent_block]);
    scope.exchange(
        Exchange({.posted = all.link.posted})
            .send(all[to], sent.moved_to(Region::scratch, 0, 0)[sent_block], outbox[sent_block])
            .receive(all[from], inbox));
    scope.copy(received[received_block], inbox);
  };

  scope.copy(call.output.at(all.me), call.input.at(all.me));
  if (call.op == Op::alltoall) {
    for (Bytes skip = 0; skip < call.input.longest(); skip += window) {
      scope.repeat(all.size() - 1, [&](Index step) {
        const Index to = all.me + 1 + step;
        const Index from = all.me - 1 - step;
        swap(call.input.window(skip, window), call.output.window(skip, window), to, from, to, from);
      });
    }
    return;
  }
  // Only the two ends know how long a block is, so each step takes as many rounds as it needs.
  for (int distance = 1; distance < all.size(); ++distance) {
    const int to = wrap(all.me + distance, all.size());
    const int from = wrap(all.me - distance, all.size());
    const Slice sent = call.input.at(to);
    const Slice received = call.output.at(from);
    for (Bytes skip = 0; skip < std::max(sent.length, received.length); skip += window) {
      swap(sent.window(skip, window), received.window(skip, window), to, from, 0, 0);
    }
  }
}

}  // namespace plait
