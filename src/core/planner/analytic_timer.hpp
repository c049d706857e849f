// The timing rules of the typical-rank model, which estimate.hpp introduces.
#pragma once

#include <array>
#include <span>
#include <unordered_map>

#include "core/algorithms/team.hpp"
#include "core/fabric/schedule.hpp"
#include "core/fabric/timing_fabric.hpp"

namespace plait {

/// Times one rank's tasks as they are enqueued. It never sees a peer's tasks, so it assumes that
/// the peer does the same things at the same times: a wait for a peer's signal ends one latency
/// after this rank sent the like signal.
class AnalyticTimer final : public TimingFabric {
 public:
  /// Thrown through the algorithm, to stop it, as soon as a lane's time passes `limit`.
  struct OverLimit : std::exception {};

  /// `uplink_sharers` has, for each tier of switches with uplinks and then for the super-pod,
  /// how many of the team's ranks share this rank's. It must outlive the timer.
  AnalyticTimer(const Team& team, Rank rank, const Call& call, std::span<const int> uplink_sharers,
                Engine engine, Seconds limit);

  Rank rank() const override { return rank_; }
  int size() const override { return team_.size(); }
  Link link(Rank peer) const override { return team_.link(rank_, peer); }
  const Limits& limits() const override { return team_.limits(); }

  void visited(Lane on, const Exchange::Partner& partner) override;
  void mirror_signals() override { mirrors_signals_ = true; }
  void multiply(Lane on, double times, const std::function<void()>& work) override;
  bool prefers_samples() const override { return tasks_ > tasks_in_full; }

  Seconds elapsed() const { return std::max(lanes_[0].clock, issued_); }

 private:
  /// Beyond this many tasks, one step of a long pipeline is timed in place of the steps like it.
  /// Timing so many takes a few milliseconds, and only teams of hundreds of servers have more.
  static constexpr std::int64_t tasks_in_full = 1 << 15;

  struct LaneTimes {
    /// When the lane has finished its tasks so far.
    Seconds clock = 0;
    /// When this lane last signalled `ready` to a peer. Peers are assumed to have signalled `ready`
    /// to it at the same time.
    Seconds granted = 0;
    /// When another lane signalled this one to start, and when this one signalled that it had
    /// ended.
    Seconds forked = 0;
    Seconds joined = 0;
  };
  struct PeerTimes {
    /// When this rank's last transfer to or from the peer ends.
    Seconds sent = 0;
    /// When the peer's `done` arrives, after its own transfers to or from this rank's scratch.
    Seconds visited = 0;
    /// When this rank's last signal arrives, if signals are mirrored.
    Seconds signalled = 0;
  };

  void enqueue(const Task& task) override;
  void wait_for(const Task& task, LaneTimes& lane);
  /// Returns when a transfer that can begin at `start` ends, and adds its load to its wires.
  /// `local` is this rank's operand.
  Seconds transfer(const LaneTimes& lane, Rank from, Rank to, Slice local, bool reduces,
                   Seconds start);
  double flows_on_uplinks(int sharers, Rank from, Rank to) const;

  const Team& team_;
  Rank rank_;
  std::span<const int> uplink_sharers_;
  Engine engine_;
  const DeviceModel& device_;
  const EngineCosts& costs_;
  std::array<BytesPerSecond, 2> rates_on_user_memory_;
  Seconds limit_;
  /// When the issuing processor has handed over all tasks so far.
  Seconds issued_;
  std::int64_t tasks_ = 0;
  bool mirrors_signals_ = false;
  std::array<LaneTimes, 256> lanes_{};
  std::unordered_map<Rank, PeerTimes> peers_;
  /// When each wire has carried all that it has been given. The first uplink of a subtree stands
  /// for all of its uplinks in that direction.
  std::unordered_map<WireId, Seconds> wire_free_;
  Route route_;
};

}  // namespace plait
