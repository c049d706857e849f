// Send, Recv and BatchSendRecv. A sender writes to a slot in the receiver's scratch, one slotful
// at a time, once the receiver has asked: nothing is buffered ahead of the match.
//
// Neither end knows what else the other has in its batch, so a pair's slot depends on the two ranks
// alone. Peers with different slots never block each other. Those that share one take turns in an
// order on which all ranks agree.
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
Bytes slotful(const Team& team) {
  const Bytes room = all_scratch(team).length / 2 / slot_count(team);
  return room >= team.limits().alignment ? round_down(room, team.limits().alignment) : room;
}

struct Traffic {
  std::vector<Slice> sent;
  std::vector<Slice> received;
};

void deliver_to_self(LaneScope& scope, const Traffic& traffic) {
  const auto length = [](const Slice& slice) { return slice.length; };
  if (!std::ranges::equal(traffic.sent, traffic.received, {}, length, length)) {
    throw InputError("a rank's sends to itself do not match its receives from itself");
  }
  for (std::size_t next = 0; next < traffic.sent.size(); ++next) {
    scope.copy(traffic.received[next], traffic.sent[next]);
  }
}

void converse(LaneScope& scope, Rank peer, const Traffic& traffic, Bytes inbox, Bytes outbox) {
  const bool stages = scope.fabric().link(peer).scratch_only;
  for (std::size_t next = 0; next < std::max(traffic.sent.size(), traffic.received.size());
       ++next) {
    const Slice sent = next < traffic.sent.size() ? traffic.sent[next] : Slice{};
    const Slice received = next < traffic.received.size() ? traffic.received[next] : Slice{};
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
  if (slotful(team) == 0) return scratch_too_small(team);
  return std::nullopt;
}

void run_point_to_point(Fabric& fabric, const Team& team, const Call& call) {
  const Bytes size = slotful(team);
  std::map<int, std::map<Rank, Traffic>> by_slot;
  for (const auto& [peer, slice] : call.parcels) {
    Traffic& traffic = by_slot[(fabric.rank() + peer) % slot_count(team)][peer];
    for (Bytes skip = 0; skip < slice.length; skip += size) {
      (slice.region == Region::input ? traffic.sent : traffic.received)
          .push_back(slice.window(skip, size));
    }
  }

  std::vector<LaneScope::Branch> branches;
  branches.reserve(by_slot.size());
  for (const auto& slot : by_slot) {
    branches.emplace_back([&](LaneScope& scope) {
      const Bytes inbox = 2 * size * slot.first;
      for (const auto& [peer, traffic] : slot.second) {
        if (peer == fabric.rank()) {
          deliver_to_self(scope, traffic);
        } else {
          converse(scope, peer, traffic, inbox, inbox + size);
        }
      }
    });
  }
  LaneScope(fabric, call.type, call.reduction).concurrently(branches);
}

}  // namespace plait
