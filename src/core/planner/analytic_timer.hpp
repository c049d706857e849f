#pragma once

#include <array>
#include <unordered_map>

#include "core/algorithms/team.hpp"
#include "core/fabric/schedule.hpp"
#include "core/fabric/timing_fabric.hpp"

namespace plait {

/// Times one rank's tasks as they are enqueued.
class AnalyticTimer final : public TimingFabric {
 public:
  /// Thrown through the algorithm when the time passes the limit.
  struct OverLimit : std::exception {};

  AnalyticTimer(const Team& team, Rank rank, int leaf_ranks, Engine engine, Seconds limit);

  Rank rank() const override { return rank_; }
  int size() const override { return team_.size(); }
  Link link(Rank peer) const override { return team_.link(rank_, peer); }
  const Limits& limits() const override { return team_.limits(); }

  void visited(Lane on, const Exchange::Partner& partner) override;
  void multiply(Lane on, double times, const std::function<void()>& work) override;
  bool prefers_samples() const override { return tasks_ > tasks_in_full; }

  Seconds elapsed() const { return std::max(lanes_[0].clock, issued_); }

 private:
  /// A few milliseconds' worth, which only teams of hundreds of servers reach.
  static constexpr std::int64_t tasks_in_full = 1 << 15;

  struct LaneState {
    Seconds clock = 0;
    /// When this lane last let a peer in, which is when a peer is taken to have let it in.
    Seconds granted = 0;
    /// The time of the start signal, and of the end signal.
    Seconds forked = 0;
    Seconds joined = 0;
  };
  struct Channel {
    Seconds sent = 0;
    Seconds visited = 0;
  };

  void enqueue(const Task& task) override;
  void wait_for(const Task& task, LaneState& lane);
  /// When bytes that can start at `start` are through, on wires that other transfers share.
  Seconds transfer(const LaneState& lane, Rank from, Rank to, Bytes length, bool reduces,
                   Seconds start);
  double crowding(Rank from, Rank to) const;

  const Team& team_;
  Rank rank_;
  int leaf_ranks_;
  Engine engine_;
  const DeviceModel& device_;
  const EngineCosts& costs_;
  Seconds limit_;
  Seconds issued_;
  std::int64_t tasks_ = 0;
  std::array<LaneState, 256> lanes_{};
  std::unordered_map<Rank, Channel> channels_;
  /// Negative keys stand for all uplinks of a leaf in one direction.
  std::unordered_map<WireId, Seconds> wire_free_;
  Route route_;
};

}  // namespace plait
