// Send, Recv and BatchSendRecv. A message travels through a slot in the receiver's scratch, in
// parts as long as the slot. The sender writes each part only when the receiver asks for it, so
// nothing is buffered before the matching Recv.
//
// Neither end knows what else the other has in its batch, so a pair's slot depends on the two ranks
// alone. Peers with different slots never block each other. Those that share one take turns in the
// order of their ranks.
#include "core/algorithms/point_to_point.hpp"

#include <map>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/view.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// A prime, so that peers a power of two apart do not share a slot.
constexpr int most_slots = 31;

int slot_count(const Team& team) {
  return std::min({team.size(), most_slots, team.limits().lanes});
}

// Each slot has a half for what arrives, and one for what leaves.
Bytes slot_length(const Team& team) {
  const Bytes room = all_scratch(team).length / 2 / slot_count(team);
  return room >= team.limits().alignment ? round_down(room, team.limits().alignment) : room;
}

// The parts of all messages to and from one peer, in order.
struct PeerMessages {
  std::vector<Slice> sent;
  std::vector<Slice> received;
};

void deliver_to_self(LaneScope& scope, const PeerMessages& messages) {
  const auto length = [](const Slice& slice) { return slice.length; };
  if (!std::ranges::equal(messages.sent, messages.received, {}, length, length)) {
    throw InputError("a rank's sends to itself do not match its receives from itself");
  }
  for (std::size_t next = 0; next < messages.sent.size(); ++next) {
    scope.copy(messages.received[next], messages.sent[next]);
  }
}

void exchange_messages(LaneScope& scope, Rank peer, const PeerMessages& messages, Bytes inbox,
                       Bytes outbox) {
  const bool stages = scope.fabric().link(peer).scratch_only;
  for (std::size_t next = 0; next < std::max(messages.sent.size(), messages.received.size());
       ++next) {
    const Slice sent = next < messages.sent.size() ? messages.sent[next] : Slice{};
    const Slice received = next < messages.received.size() ? messages.received[next] : Slice{};
    const Slice source = stages ? scratch_at(outbox, sent.length) : sent;
    const Slice landing = scratch_at(inbox, received.length);
    if (stages) scope.copy(source, sent);
    scope.exchange(
        Exchange().send(peer, scratch_at(inbox, sent.length), source).receive(peer, landing));
    scope.copy(received, landing);
  }
}

}  // namespace

std::optional<std::string> point_to_point_obstacle(const Team& team, const Call& /*call*/) {
  if (slot_length(team) == 0) return scratch_too_small(team);
  return std::nullopt;
}

void run_point_to_point(Fabric& fabric, const Team& team, const Call& call) {
  const Bytes size = slot_length(team);
  std::map<int, std::map<Rank, PeerMessages>> by_slot;
  for (const auto& [peer, slice] : call.parcels) {
    PeerMessages& messages = by_slot[(fabric.rank() + peer) % slot_count(team)][peer];
    for (Bytes skip = 0; skip < slice.length; skip += size) {
      (slice.region == Region::input ? messages.sent : messages.received)
          .push_back(slice.window(skip, size));
    }
  }

  std::vector<LaneScope::Branch> branches;
  branches.reserve(by_slot.size());
  for (const auto& slot : by_slot) {
    branches.emplace_back([&](LaneScope& scope) {
      const Bytes inbox = 2 * size * slot.first;
      for (const auto& [peer, messages] : slot.second) {
        if (peer == fabric.rank()) {
          deliver_to_self(scope, messages);
        } else {
          exchange_messages(scope, peer, messages, inbox, inbox + size);
        }
      }
    });
  }
  LaneScope(fabric, call.type, call.reduction).concurrently(branches);
}

}  // namespace plait
