// Structured concurrency over lanes, and the handshakes that make transfers safe.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/fabric/exchange.hpp"

namespace plait {

class TimingFabric;

/// A line of work on one lane, which can fork onto the lanes that it has to spare. When a call
/// returns, its tasks are ordered before the next call's, no peer is left in this rank's scratch,
/// and no source is still held.
///
/// The owner of some scratch signals `ready`; the peer then writes or reads it, and signals `done`.
/// On a posted link the owner answers with `received`, which frees the writer's source.
class LaneScope {
 public:
  /// The channel signals that the handshake uses.
  static constexpr Signal ready{0};
  static constexpr Signal done{1};
  static constexpr Signal received{2};
  static constexpr int channel_signals = 3;

  /// How a parallel exchange gets its signals raised.
  enum class Signals : std::uint8_t {
    /// With the fewest tasks: one lane starts all the others, and one serves all posted links.
    serial,
    /// In the least time on the device: lanes start each other, and share the posted links.
    spread,
  };

  /// How concurrent work is issued.
  enum class Order : std::uint8_t {
    /// All of one lane's tasks, and then the next lane's, as HCCL does.
    by_lane,
    /// Every lane's grants, then their transfers, then their waits. No transfer is then held up
    /// by a grant that the peer has yet to issue. A pipeline also forks no lane for a track that
    /// works alone.
    by_stage,
  };

  /// Runs on the main lane. The type and operator decide which links reduce in flight.
  LaneScope(Fabric& fabric, DataType type, ReduceOp reduction, Signals signals = Signals::serial,
            Order order = Order::by_lane);

  Fabric& fabric() const { return fabric_; }
  bool reduces_in_flight(const Link& link) const { return link.reduces(type_, reduction_); }

  void copy(const Operand& to, const Operand& from);
  void reduce(const Operand& to, const Operand& from);

  /// Runs the moves on this lane, where only posted ones overlap.
  void exchange(const Exchange& step);
  /// Gives each peer that needs one a lane, as far as they last.
  void exchange_in_parallel(const Exchange& step);
  /// Runs steps that each have peers of their own and never overwrite what an earlier one sent, so
  /// that acknowledgements can wait until the end. If no two receive into the same bytes either,
  /// `grant_early` saves a second trip in each step.
  void exchange_in_steps(std::span<const Exchange> steps, bool grant_early,
                         const std::function<void(int step)>& after_each = {});
  /// The three parts of `exchange`, for an algorithm that hides a trip behind other work. A channel
  /// must be settled before it is completed again.
  void grant(const Exchange& step);
  void complete(const Exchange& step);
  void settle(const Exchange& step);
  /// Repeats an exchange with the same peers. Each grant acknowledges the step before.
  void stream(std::int64_t times, const std::function<Exchange(Index step)>& step);
  void repeat(std::int64_t times, const std::function<void(Index step)>& body);

  /// Runs this rank's turn, and tells a TimingFabric that the whole takes `turns` times as long.
  void take_turns(double turns, const std::function<void()>& own_turn);

  using Branch = std::function<void(LaneScope&)>;
  /// Forks and joins. The last branch stays on this lane, and an empty branch costs nothing. No two
  /// branches may share a peer.
  void concurrently(std::span<const Branch> branches);
  void concurrently(std::initializer_list<Branch> branches) {
    concurrently(std::span(branches.begin(), branches.size()));
  }

  /// Something to do to every chunk, `lag` ticks after the chunk enters the pipeline.
  struct Stage {
    int lag = 0;
    std::function<void(LaneScope&, int chunk)> run;
  };
  /// In each tick the tracks run concurrently, and each track runs its stages in turn. Stages that
  /// share a peer belong on one track. A chunk's buffer is free again after its last stage's tick.
  void pipeline(int chunks, const std::vector<std::vector<Stage>>& tracks);

 private:
  using Partners = std::span<const Exchange::Partner* const>;

  LaneScope(LaneScope& parent, int lane, int lane_limit);
  /// This scope's lane, which is forked on first use.
  Lane lane();

  using Work = std::function<void(LaneScope&, int position)>;
  /// Runs the stages in turn for each position at once, the last on this lane. They must not fork.
  void fan_out(int count, std::initializer_list<Work> stages);

  void run(Partners partners, const Exchange::Options& options);
  void grant(Partners partners);
  void access(Partners partners, const Exchange::Options& options);
  void collect(Partners partners, const Exchange::Options& options, bool acknowledge);
  void settle(Partners partners, const Exchange::Options& options);
  bool is_posted(const Exchange::Partner& partner, const Exchange::Options& options) const;
  bool needs_detour(const Exchange::Partner& partner, const Exchange::Move& move) const;

  Fabric& fabric_;
  TimingFabric* timing_;
  DataType type_;
  ReduceOp reduction_;
  Signals signals_;
  Order order_;
  LaneScope* unforked_parent_ = nullptr;
  int lane_ = 0;
  int first_spare_ = 1;
  int lane_limit_;
  int lanes_reached_ = 1;
};

}  // namespace plait
