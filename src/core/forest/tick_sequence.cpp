#include "core/forest/tick_sequence.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "core/fabric/lane_scope.hpp"

namespace plait::forest {
namespace {

// A posted write does not block its lane, so such peers share one. Only their signals take turns.
constexpr int posted_peers_per_lane = 4;
constexpr Signal lane_start{0};

class TickSequence {
 public:
  explicit TickSequence(Fabric& fabric) : fabric_(fabric) {}

  void enqueue(const Tick& tick, bool is_last) {
    run_locally(Lane::main, tick.before);
    const std::vector<std::vector<Rank>> peers = peers_by_lane(tick, is_last);
    const int lanes = static_cast<int>(peers.size()) + (tick.beside.empty() ? 0 : 1);
    const auto on_each_lane = [&](const auto& stage) {
      for (int position = 0; position < std::ssize(peers); ++position) {
        for (const Rank peer : peers[position]) stage(lane_at(position, lanes), peer);
      }
    };
    const auto meeting_with = [&](Rank peer) -> const Meeting* {
      if (is_last && channels_.at(peer).is_posted) return &acknowledgement_;
      const auto found = tick.meetings.find(peer);
      return found == tick.meetings.end() ? nullptr : &found->second;
    };

    // All grants go out before the first wait, so ranks that share lanes cannot deadlock.
    fork(lanes);
    on_each_lane([&](Lane lane, Rank peer) {
      if (needs_grant(peer, meeting_with(peer))) fabric_.signal(lane, peer, LaneScope::ready);
    });
    on_each_lane([&](Lane lane, Rank peer) { send(lane, peer, meeting_with(peer)); });
    run_locally(Lane::main, tick.beside);
    on_each_lane([&](Lane lane, Rank peer) {
      const Meeting* meeting = meeting_with(peer);
      if (meeting != nullptr && meeting->is_acknowledged) send(lane, peer, &acknowledgement_);
    });
    on_each_lane([&](Lane lane, Rank peer) {
      const Meeting* meeting = meeting_with(peer);
      if (meeting == nullptr || !meeting->may_arrive_late) await(lane, peer);
    });
    join(lanes);
    ++tick_;
  }

 private:
  struct Channel {
    bool is_posted = false;
    int meetings = 0;
    int last_meeting = 0;
    /// The signal that the peer raises for the last meeting, until this rank has waited for it.
    std::optional<Signal> outstanding{};
  };

  // The last tick meets every peer on a posted link once more. Its signal then says that this
  // rank's writes have arrived.
  std::vector<std::vector<Rank>> peers_by_lane(const Tick& tick, bool is_last) {
    for (const auto& [peer, meeting] : tick.meetings) {
      if (!channels_.contains(peer)) channels_[peer].is_posted = fabric_.link(peer).posted;
    }
    std::vector<Rank> blocking;
    std::vector<Rank> others;
    for (const auto& [peer, channel] : channels_) {
      const auto meeting = tick.meetings.find(peer);
      const bool meets = meeting != tick.meetings.end();
      if (meets && !channel.is_posted && !meeting->second.writes.empty()) {
        blocking.push_back(peer);
      } else if (meets || channel.outstanding || (is_last && channel.is_posted)) {
        others.push_back(peer);
      }
    }
    std::vector<std::vector<Rank>> lanes(lanes_for(
        static_cast<int>(blocking.size()), static_cast<int>(others.size()), fabric_.limits()));
    const std::size_t first_shared = blocking.size() < lanes.size() ? blocking.size() : 0;
    for (std::size_t next = 0; next < others.size(); ++next) {
      lanes[first_shared + next % (lanes.size() - first_shared)].push_back(others[next]);
    }
    for (std::size_t next = 0; next < blocking.size(); ++next) {
      lanes[next % lanes.size()].push_back(blocking[next]);
    }
    return lanes;
  }

  // The main lane takes the last position, since it is the last to be done with forking.
  Lane lane_at(int position, int lanes) const {
    return position == lanes - 1 || fabric_.limits().lanes == 1 ? Lane::main
                                                                : static_cast<Lane>(position + 1);
  }

  // Each lane that has started starts another, so their number doubles with each signal.
  void fork(int lanes) {
    for (int lane = 1; lane < std::min(lanes, fabric_.limits().lanes); ++lane) {
      const int parent = lane - static_cast<int>(std::bit_floor(static_cast<unsigned>(lane)));
      fabric_.signal(static_cast<Lane>(parent), static_cast<Lane>(lane), lane_start);
      fabric_.wait(static_cast<Lane>(lane), lane_start);
    }
  }

  void join(int lanes) {
    for (int lane = 1; lane < std::min(lanes, fabric_.limits().lanes); ++lane) {
      fabric_.signal(static_cast<Lane>(lane), Lane::main, static_cast<Signal>(lane));
      fabric_.wait(Lane::main, static_cast<Signal>(lane));
    }
  }

  // Only the first grant is needed for safety. The later ones keep a rank that is ahead from
  // sending to one that is still busy with other peers, whose transfers it would slow down.
  bool needs_grant(Rank peer, const Meeting* meeting) const {
    if (meeting == nullptr || meeting == &acknowledgement_) return false;
    const Channel& channel = channels_.at(peer);
    return channel.meetings == 0 || channel.last_meeting < tick_ - 1 || meeting->always_grants;
  }

  void send(Lane lane, Rank peer, const Meeting* meeting) {
    if (meeting == nullptr) return;
    Channel& channel = channels_.at(peer);
    if (needs_grant(peer, meeting)) fabric_.wait(lane, peer, LaneScope::ready);
    channel.last_meeting = tick_;
    for (const auto& [to, from, reduces] : meeting->writes) {
      reduces ? fabric_.write_reduce(lane, peer, to, from) : fabric_.write(lane, peer, to, from);
    }
    await(lane, peer);
    channel.outstanding = channel.meetings++ % 2 == 0 ? LaneScope::done : LaneScope::received;
    fabric_.signal(lane, peer, *channel.outstanding);
  }

  void await(Lane lane, Rank peer) {
    if (const auto signal = std::exchange(channels_.at(peer).outstanding, std::nullopt)) {
      fabric_.wait(lane, peer, *signal);
    }
  }

  void run_locally(Lane lane, const std::vector<Move>& moves) {
    for (const auto& [to, from, reduces] : moves) {
      reduces ? fabric_.reduce(lane, to, from) : fabric_.copy(lane, to, from);
    }
  }

  Fabric& fabric_;
  std::map<Rank, Channel> channels_;
  const Meeting acknowledgement_{};
  int tick_ = 0;
};

}  // namespace

int lanes_for(int blocking_peers, int posted_peers, const Limits& limits) {
  const int wanted =
      blocking_peers + (posted_peers + posted_peers_per_lane - 1) / posted_peers_per_lane;
  // One lane is kept for the local moves.
  return std::min(wanted, std::max(1, std::min(limits.lanes, signals_per_channel) - 1));
}

void enqueue_ticks(Fabric& fabric, const std::vector<Tick>& ticks) {
  TickSequence sequence(fabric);
  for (const Tick& tick : ticks) sequence.enqueue(tick, &tick == &ticks.back());
}

}  // namespace plait::forest
