// Structured concurrency over lanes, and the handshakes that make transfers safe.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/fabric/exchange.hpp"

namespace plait {

class TimingFabric;

/// A sequence of work on one lane, which can fork onto spare lanes and join them again. When a
/// method returns, its tasks are ordered before those of the next, no peer still accesses this
/// rank's scratch, and every source may be overwritten. The exceptions are `grant` and `complete`.
///
/// Every transfer has a handshake:
///  - The grant: the owner of some scratch signals `ready`.
///  - The peer writes or reads that scratch, and signals `done`.
///  - The acknowledgement, only on a posted link, where a write goes on after its task has ended:
///    the owner signals `received`, which tells the writer that it may reuse its source.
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
    /// Every lane's grants, then their transfers, then their waits. No transfer is then held up by
    /// a grant that the peer has yet to issue. A pipeline also forks no lane for a track that works
    /// alone in a tick.
    by_stage,
  };

  /// Runs on the main lane. The type and operator decide which links reduce in flight.
  LaneScope(Fabric& fabric, DataType type, ReduceOp reduction, Signals signals = Signals::serial,
            Order order = Order::by_lane);

  Fabric& fabric() const { return fabric_; }
  /// This scope's lane, which is forked on first use.
  Lane lane();
  bool reduces_in_flight(const Link& link) const { return link.reduces(type_, reduction_); }

  void copy(const Operand& to, const Operand& from);
  void reduce(const Operand& to, const Operand& from);

  /// Runs all moves on this lane, so they overlap only on posted links.
  void exchange(const Exchange& step);
  /// Runs the moves concurrently, with a lane for each peer whose transfer blocks one. If there are
  /// too few lanes, peers share them.
  void exchange_in_parallel(const Exchange& step);
  /// Runs steps in turn, and awaits all acknowledgements at the end. So each step must have peers
  /// of its own, and none may overwrite what an earlier one sent. If no two receive into the same
  /// bytes either, `grant_early` may send all grants first, which saves a latency in each step.
  void exchange_in_steps(std::span<const Exchange> steps, bool grant_early,
                         const std::function<void(int step)>& after_each = {});
  /// The three parts of `exchange`, for an algorithm that does other work between them. `grant`
  /// sends the grants, `complete` runs the transfers, and `settle` awaits the acknowledgements. An
  /// exchange must be settled before another with the same peer is completed.
  void grant(const Exchange& step);
  void complete(const Exchange& step);
  void settle(const Exchange& step);
  /// Repeats an exchange with the same peers. Each grant doubles as the acknowledgement of the step
  /// before.
  void stream(std::int64_t times, const std::function<Exchange(Index step)>& step);
  /// As Fabric::repeat.
  void repeat(std::int64_t times, const std::function<void(Index step)>& body);

  /// For work that ranks do one after another. It runs this rank's part. A TimingFabric sees only
  /// that part, so it is told that the whole takes `turns` times as long.
  void take_turns(double turns, const std::function<void()>& own_turn);

  using Branch = std::function<void(LaneScope&)>;
  /// Runs the branches on lanes of their own, and waits for all. The last branch stays on this
  /// lane, and one that enqueues nothing gets no lane. No two branches may share a peer.
  void concurrently(std::span<const Branch> branches);
  void concurrently(std::initializer_list<Branch> branches) {
    concurrently(std::span(branches.begin(), branches.size()));
  }

  /// One stage of a pipeline. A pipeline advances in ticks: chunk i enters in tick i, and this
  /// stage handles it in tick i + `lag`.
  struct Stage {
    int lag = 0;
    std::function<void(LaneScope&, int chunk)> run;
  };
  /// Passes `chunks` chunks through the stages. A track is a list of stages that share a lane. In
  /// each tick the tracks run concurrently, and all end before the next tick starts. Stages that
  /// share a peer belong on one track. A chunk's buffer is free after the tick of its last stage.
  void pipeline(int chunks, const std::vector<std::vector<Stage>>& tracks);

 private:
  using Partners = std::span<const Exchange::Partner* const>;

  LaneScope(LaneScope& parent, int lane, int lane_limit);

  using Work = std::function<void(LaneScope&, int position)>;
  /// Gives each of `count` positions a lane, the last this one, and runs the stages in turn on
  /// each. The stages must not fork.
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
