// Direct AlltoAll. Every block goes straight to its rank, over the mesh and the NIC at once. It
// travels in waves, and the staging copies of one wave overlap the transfers of the next.
//
// It costs alpha + n/p*beta on a full mesh, and (p-d)/p * n*beta of the NIC on islands of d ranks.
// Only the two ends need to know a block's length, so it serves AlltoAllV too.
#include <utility>

#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/copies.hpp"
#include "core/fabric/view.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// Two inboxes and two outboxes, so that one wave's box can be copied while another's is in transit.
constexpr int boxes = 4;
// More flows into one NIC gain nothing. They also risk overflowing a switch's buffer (incast),
// which the simulator would not show.
constexpr int most_flows = 32;

// The blocks that a rank exchanges with the islands at some distances from its own.
class Waves {
 public:
  Waves(const Team& team, const Call& call, int nearest, int distances, int waves, Slice area)
      : islands_(team.shape().islands),
        call_(call),
        nearest_(nearest),
        sweep_(distances, islands_.largest, waves, call.op == Op::alltoall && islands_.is_even()),
        area_(area) {
    const Bytes room = area.length / boxes / sweep_.breadth / islands_.largest;
    window_ = call.op == Op::alltoall ? window_for(call.input.longest(), room,
                                                   std::max(1, waves / sweep_.length), team, call)
                                      : window_for(uneven_window, room, 1, team, call);
  }

  bool fits() const { return sweep_.all == 0 || window_ > 0; }

  void run(LaneScope& scope) const {
    if (sweep_.all == 0) return;
    const Rank me = scope.fabric().rank();
    const Bytes longest = std::max(call_.input.longest(), call_.output.longest());
    const Bytes waves = sweep_.length * divide_up(longest, window_);
    // This cannot be an obstacle, since the ranks of an AlltoAllV know different lengths and would
    // not agree on it.
    if (!std::in_range<int>(waves)) throw Unsupported("scratch is too small for blocks so long");
    const auto is_staged = [&](Rank peer) { return scope.fabric().link(peer).scratch_only; };

    const auto load = [&](LaneScope& s, int wave) {
      Copies copies;
      for (const WaveBlock& block : blocks(me, wave, 1)) {
        if (is_staged(block.peer)) copies.add(block.staged, block.user);
      }
      copies.run(s);
    };
    const auto transfer = [&](LaneScope& s, int wave) {
      Exchange step;
      for (const WaveBlock& block : blocks(me, wave, 1)) {
        step.send(block.peer, block.place, is_staged(block.peer) ? block.staged : block.user);
      }
      for (const WaveBlock& block : blocks(me, wave, -1)) step.receive(block.peer, block.place);
      s.exchange_in_parallel(step);
    };
    const auto store = [&](LaneScope& s, int wave) {
      Copies copies;
      for (const WaveBlock& block : blocks(me, wave, -1)) copies.add(block.user, block.place);
      copies.run(s);
    };
    scope.pipeline(static_cast<int>(waves), {{{0, load}}, {{2, store}}, {{1, transfer}}});
  }

 private:
  // The window where block lengths differ. It is long enough that its handshake takes little of the
  // time, and short enough that the last wave's copy, which nothing overlaps, does too.
  static constexpr Bytes uneven_window = 16 * MiB;

  struct WaveBlock {
    Rank peer;
    Slice user;
    /// In the receiver's inbox.
    Slice place;
    /// In the sender's outbox.
    Slice staged;
  };

  // What `me` sends in a wave if `direction` is 1, and receives if it is -1. Boxes are in the order
  // of ranks as far as that is possible, so that copies merge.
  std::vector<WaveBlock> blocks(Rank me, int wave, int direction) const {
    const Bytes box = window_ * sweep_.breadth * islands_.largest;
    const Bytes inbox = area_.offset + wave % 2 * box;
    const Bytes outbox = inbox + 2 * box;
    const int first = sweep_.first(wave);
    const int count = sweep_.count(wave);
    std::vector<WaveBlock> found;
    for (int index = 0; index < count; ++index) {
      const int distance = nearest_ + first + index;
      const Ranks& island =
          islands_.groups[wrap(islands_.group_of[me] + direction * distance, islands_.count())];
      for (int turn = 0; turn < island.size(); ++turn) {
        const int position = wrap(islands_.position_of[me] + direction * turn, island.size());
        const Rank peer = island.at(position);
        if (peer == me) continue;
        const Slice user = (direction > 0 ? call_.input : call_.output)
                               .at(peer)
                               .window(wave / sweep_.length * window_, window_);
        const auto slot = [&](Bytes start, int row, int column) {
          return scratch_at(start + (row * islands_.largest + column) * window_, user.length);
        };
        const int sender = direction > 0 ? islands_.position_of[me] : position;
        found.push_back(
            {peer, user, slot(inbox, count - 1 - index, sender), slot(outbox, index, position)});
      }
    }
    return found;
  }

  const Grouping& islands_;
  const Call& call_;
  int nearest_;
  IslandSweep sweep_;
  Slice area_;
  Bytes window_ = 0;
};

// The waves within the rank's own island, and those to all other islands. They run concurrently.
struct NearAndFar {
  Waves near;
  Waves far;
};

NearAndFar plan_waves(int waves, const Team& team, const Call& call) {
  const int others = team.shape().islands.count() - 1;
  const Slice all = all_scratch(team);
  const Bytes near = buffers_in(all, others == 0 ? 1 : 3, team, call).longest();
  // If there are other islands, the NIC takes longer than the mesh, which then needs no overlap.
  return {Waves(team, call, 0, 1, others == 0 ? waves : 1, all.window(0, near)),
          Waves(team, call, 1, others, waves, all.window(near, all.length))};
}

}  // namespace

IslandSweep::IslandSweep(int distances, int peers_at_each, int waves, bool even)
    : all(distances),
      breadth(std::clamp(static_cast<int>(divide_up(distances, even ? waves : 1)), 1,
                         std::max(1, most_flows / peers_at_each))),
      length(std::max(1, static_cast<int>(divide_up(distances, breadth)))) {}

std::optional<std::string> direct_alltoall_obstacle(int waves, const Team& team, const Call& call) {
  const auto [near, far] = plan_waves(waves, team, call);
  if (!near.fits() || !far.fits()) return scratch_too_small(team);
  return too_many_channels(team, team.size() - 1);
}

void run_direct_alltoall(int waves, const SchedulePolicy& policy, Fabric& fabric, const Team& team,
                         const Call& call) {
  const NearAndFar plan = plan_waves(waves, team, call);
  const Rank me = fabric.rank();
  main_scope(fabric, team, call, policy)
      .concurrently({[&](LaneScope& scope) { scope.copy(call.output.at(me), call.input.at(me)); },
                     [&](LaneScope& scope) { plan.far.run(scope); },
                     [&](LaneScope& scope) { plan.near.run(scope); }});
}

}  // namespace plait
