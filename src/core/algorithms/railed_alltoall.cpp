// AlltoAll over rails. All blocks that one island has for another are lined up by receiver, and cut
// into equal loads, one for each rail. Each wave then takes three stages: the mesh brings a load to
// the rank on its rail, that rank's NIC sends it, and the far mesh hands the blocks to their
// receivers.
//
// However unequal the blocks are, an island's NICs carry equal bytes. With equal blocks, a load is
// exactly what one receiver gets, so the third stage is a local copy.
//
// It costs (s-1) * (alpha + n/s*beta) of the NIC on s equal islands of d ranks, and needs only s +
// d channels. Every rank must know every block's length.
#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/copies.hpp"
#include "core/fabric/view.hpp"

namespace plait {
namespace {

class Railed {
 public:
  Railed(int waves, const SchedulePolicy& policy, const Team& team, const Call& call)
      : call_(call),
        islands_(team.shape().islands),
        ranks_(team.size()),
        rails_(islands_.smallest),
        sweep_(islands_.count() - 1, 1, waves, !call.matrix && islands_.is_even()),
        unit_(size_of(call.type)),
        eager_(policy.hide_network_handshakes && team.shape().rails.link.posted &&
               sweep_.breadth <= 2) {
    const auto [across, within] = heaviest_traffic();
    const Bytes room = all_scratch(team).length;
    if (across / rails_ >= 64 * unit_of(team, call) * islands_.largest * waves &&
        room >= 64 * unit_of(team, call) * ranks_ * islands_.largest) {
      unit_ = unit_of(team, call);
    }
    // Each block's window is rounded up to a unit.
    const Bytes pairs = Bytes{1} * islands_.largest * islands_.largest;
    const Bytes load_slack = divide_up(pairs, rails_) * unit_ + 2 * unit_;
    const Bytes loads = Bytes{4} * sweep_.breadth;
    const Bytes slack = loads * load_slack + 2 * unit_ * islands_.largest;
    if (room <= slack) return;
    const Bytes needed = loads * divide_up(across, rails_) + islands_.largest * within;
    windows_ =
        std::max<Bytes>({1, divide_up(needed, room - slack), Bytes{1} * waves / sweep_.length});
    load_ = round_down(divide_up(across, rails_) / windows_ + load_slack, unit_);
    local_ = round_up(divide_up(within, windows_), unit_);

    // An exchange of their own lets the island's blocks overlap the network's transfers. If those
    // are short, the exchange costs more than the overlap saves.
    const EngineCosts& costs = team.cluster().product().device.costs(team.engine());
    const Seconds on_nics =
        static_cast<double>(across) / rails_ * sweep_.all / team.shape().rails.link.bandwidth;
    swaps_early_ = policy.merge_island_exchanges && windows_ * sweep_.length == 1 &&
                   on_nics < exchange_time(costs, islands_.largest);
  }

  bool fits() const { return windows_ > 0 && windows_ * sweep_.length <= most_windows; }

  void run(LaneScope& scope) const {
    scope.pipeline(all_waves(),
                   {{stage(0, this, &Railed::grant_first), stage(1, this, &Railed::cross),
                     stage(2, this, &Railed::settle_last)},
                    {stage(0, this, &Railed::collect), stage(1, this, &Railed::swap_in_island),
                     stage(2, this, &Railed::distribute)}});
  }

 private:
  // The part of one block that one rail carries.
  struct RailPiece {
    Rank sender;
    Rank receiver;
    int rail;
    Bytes in_block;
    Bytes in_load;
    Bytes length;
  };

  enum class Box { out, in };

  // Brings each load to the rank that sends it.
  void collect(LaneScope& scope, int wave) const {
    const Rank me = scope.fabric().rank();
    const int here = islands_.group_of[me];
    Exchange step;
    Copies copies;
    for (int index = 0; index < sweep_.count(wave); ++index) {
      for (const RailPiece& piece : pieces(here, away(me, wave, index, 1), wave)) {
        const Rank carrier = islands_.groups[here].at(piece.rail);
        const Slice place = box(Box::out, wave, index).window(piece.in_load, piece.length);
        if (piece.sender == me) {
          const Slice user = call_.input.at(piece.receiver).window(piece.in_block, piece.length);
          carrier == me ? copies.add(place, user) : void(step.send(carrier, place, user));
        } else if (carrier == me) {
          step.receive(piece.sender, place);
        }
      }
    }
    if (swaps_early_) add_swap(me, wave, step, copies);
    run_both(scope, copies, step);
  }

  void grant_first(LaneScope& scope, int wave) const {
    if (eager_ && wave == 0) scope.grant(crossing(scope.fabric().rank(), wave));
  }

  void cross(LaneScope& scope, int wave) const {
    const Exchange step = crossing(scope.fabric().rank(), wave);
    if (!eager_) return scope.exchange_in_parallel(step);
    if (wave > 0) scope.grant(step);
    scope.complete(step);
    if (wave < all_waves() - 1) scope.settle(step);
  }

  void settle_last(LaneScope& scope, int wave) const {
    if (eager_ && wave == all_waves() - 1) scope.settle(crossing(scope.fabric().rank(), wave));
  }

  // What a rank sends and receives along its rail in a wave.
  Exchange crossing(Rank me, int wave) const {
    const int here = islands_.group_of[me];
    const int rail = islands_.position_of[me];
    const auto load = [&](int from, int to) {
      Bytes length = 0;
      for (const RailPiece& piece : pieces(from, to, wave))
        length += piece.rail == rail ? piece.length : 0;
      return length;
    };
    Exchange step;
    for (int index = 0; rail < rails_ && index < sweep_.count(wave); ++index) {
      const int to = away(me, wave, index, 1);
      const int from = away(me, wave, index, -1);
      const Slice inbox = box(Box::in, wave, index);
      const Bytes length = load(here, to);
      step.send(islands_.groups[to].at(rail), inbox.window(0, length),
                box(Box::out, wave, index).window(0, length));
      step.receive(islands_.groups[from].at(rail), inbox.window(0, load(from, here)));
    }
    return step;
  }

  // Hands the blocks of each load that has arrived to their receivers.
  void distribute(LaneScope& scope, int wave) const {
    const Rank me = scope.fabric().rank();
    const int here = islands_.group_of[me];
    Exchange step;
    Copies copies;
    for (int index = 0; index < sweep_.count(wave); ++index) {
      for (const RailPiece& piece : pieces(away(me, wave, index, -1), here, wave)) {
        const Rank carrier = islands_.groups[here].at(piece.rail);
        const Slice place = box(Box::in, wave, index).window(piece.in_load, piece.length);
        if (piece.receiver == me) {
          const Slice user = call_.output.at(piece.sender).window(piece.in_block, piece.length);
          carrier == me ? copies.add(user, place) : void(step.fetch(carrier, user, place));
        } else if (carrier == me) {
          step.offer(piece.receiver, place);
        }
      }
    }
    run_both(scope, copies, step);
  }

  // The blocks that stay in an island travel during the last wave of each window. If `collect` has
  // sent them already, only the copy to the output is left.
  void swap_in_island(LaneScope& scope, int wave) const {
    if (wave % sweep_.length != sweep_.length - 1) return;
    const Rank me = scope.fabric().rank();
    if (!swaps_early_) {
      Exchange step;
      Copies own;
      add_swap(me, wave, step, own);
      run_both(scope, own, step);
    }
    const Group island = islands_.group(me);
    Copies arrived;
    for (int position = 0; position < island.size(); ++position) {
      const Slice received = window(call_.output.at(island.ranks.at(position)), wave);
      if (position != island.me) arrived.add(received, slot(position, received.length));
    }
    arrived.run(scope);
  }

  void add_swap(Rank me, int wave, Exchange& step, Copies& own) const {
    const Group island = islands_.group(me);
    for (int turn = 0; turn < island.size(); ++turn) {
      const int position = (island.me + turn) % island.size();
      const Rank peer = island.ranks.at(position);
      const Slice sent = window(call_.input.at(peer), wave);
      const Slice received = window(call_.output.at(peer), wave);
      if (peer == me) {
        own.add(received, sent);
      } else {
        step.send(peer, slot(island.me, sent.length), sent);
        step.receive(peer, slot(position, received.length));
      }
    }
  }

  static void run_both(LaneScope& scope, Copies& copies, const Exchange& step) {
    scope.concurrently({[&](LaneScope& s) { copies.run(s); },
                        [&](LaneScope& s) { s.exchange_in_parallel(step); }});
  }

  // A wave's blocks from one island to another, cut wherever a load ends.
  std::vector<RailPiece> pieces(int from, int to, int wave) const {
    const Ranks& senders = islands_.groups[from];
    const Ranks& receivers = islands_.groups[to];
    const Slice equal_part = window({.length = length(0, 0)}, wave);
    std::vector<RailPiece> blocks;
    blocks.reserve(Bytes{1} * senders.size() * receivers.size());
    Bytes total = 0;
    for (int column = 0; column < receivers.size(); ++column) {
      for (int row = 0; row < senders.size(); ++row) {
        const Rank sender = senders.at(row);
        const Rank receiver = receivers.at(column);
        const Slice part =
            call_.matrix ? window({.length = length(sender, receiver)}, wave) : equal_part;
        blocks.push_back({sender, receiver, 0, part.offset, total, part.length});
        total += part.length;
      }
    }
    const Bytes load = round_up(divide_up(total, rails_), unit_);
    std::vector<RailPiece> cut;
    cut.reserve(blocks.size() + rails_);
    for (const RailPiece& block : blocks) {
      for (Bytes done = 0; done < block.length; done += cut.back().length) {
        const Bytes at = block.in_load + done;
        cut.push_back({block.sender, block.receiver, static_cast<int>(at / load),
                       block.in_block + done, at % load,
                       std::min(block.length - done, load - at % load)});
      }
    }
    return cut;
  }

  Bytes length(Rank sender, Rank receiver) const {
    if (!call_.matrix) return call_.input.longest();
    return (*call_.matrix)[Bytes{1} * sender * ranks_ + receiver];
  }

  // The most that one island has for another, and the longest block that stays in an island.
  std::pair<Bytes, Bytes> heaviest_traffic() const {
    if (!call_.matrix) return {length(0, 0) * islands_.largest * islands_.largest, length(0, 0)};
    Bytes across = 0;
    Bytes within = 0;
    for (int from = 0; from < islands_.count(); ++from) {
      std::vector<Bytes> totals(islands_.count());
      for (int row = 0; row < islands_.groups[from].size(); ++row) {
        for (Rank receiver = 0; receiver < ranks_; ++receiver) {
          const Bytes block = length(islands_.groups[from].at(row), receiver);
          const int to = islands_.group_of[receiver];
          if (to == from) within = std::max(within, block);
          if (to != from) across = std::max(across, totals[to] += block);
        }
      }
    }
    return {across, within};
  }

  int all_waves() const { return static_cast<int>(windows_) * sweep_.length; }
  Slice window(Slice block, int wave) const {
    const Bytes part = round_up(divide_up(block.length, windows_), unit_);
    return block.window(wave / sweep_.length * part, part);
  }
  int away(Rank me, int wave, int index, int direction) const {
    const int distance = 1 + sweep_.first(wave) + index;
    return wrap(islands_.group_of[me] + direction * distance, islands_.count());
  }
  // Room for one load. A box fills in one tick and drains in the next, so waves alternate between
  // two.
  Slice box(Box which, int wave, int index) const {
    const int number = 2 * static_cast<int>(which) + wave % 2;
    return scratch_at((number * sweep_.breadth + index) * load_, load_);
  }
  // Where the block from a position of the own island lands.
  Slice slot(int sender, Bytes length) const {
    return scratch_at(4 * load_ * sweep_.breadth + sender * local_, length);
  }

  const Call& call_;
  const Grouping& islands_;
  int ranks_;
  int rails_;
  IslandSweep sweep_;
  Bytes unit_;
  // Whether the first grant and the last acknowledgement cross the network while the mesh works.
  // All peers of a wave then share one lane, so it is done only if they are few.
  bool eager_;
  Bytes windows_ = 0;         // How many windows each block is cut into.
  Bytes load_ = 0;            // The room for one rail's load.
  Bytes local_ = 0;           // The room for one block from the own island.
  bool swaps_early_ = false;  // The island's own blocks share the exchange that collects the loads.
};

}  // namespace

std::optional<std::string> railed_alltoall_obstacle(int waves, const Team& team, const Call& call) {
  const Grouping& islands = team.shape().islands;
  if (call.op == Op::alltoallv) return "in an alltoallv no rank knows the other ranks' counts";
  if (islands.count() == 1) return single_island();
  if (!Railed(waves, plain_policy, team, call).fits()) return scratch_too_small(team);
  return too_many_channels(team, islands.count() + islands.largest);
}

void run_railed_alltoall(int waves, const SchedulePolicy& policy, Fabric& fabric, const Team& team,
                         const Call& call) {
  LaneScope scope = main_scope(fabric, team, call, policy);
  Railed(waves, policy, team, call).run(scope);
}

}  // namespace plait
