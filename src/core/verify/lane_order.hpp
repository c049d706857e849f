// The order that one rank's own signals put on its lanes.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/fabric/schedule.hpp"

namespace plait::verify {

/// Checks that every lane is started by the main lane and joined by it, that the lanes lose no
/// signal and cannot deadlock among themselves, and that no two use one channel at the same time.
/// It sees only one rank, so it assumes that every wait for a peer ends. Throws RuleViolation.
class LaneOrder {
 public:
  LaneOrder(Rank rank, int lanes);

  /// Takes the tasks in the order of issue. Their lanes and signals must be in range.
  void issue(std::uint64_t number, const Task& task);
  /// Whether no lane waits for a signal that is yet to be issued.
  bool settled() const { return deferred_ == 0; }
  /// Checks what must hold once all tasks have been issued.
  void finish() const;

 private:
  struct IssuedTask {
    std::uint64_t number = 0;
    Task task;
    /// How many tasks its lane had run, itself included. 0 stands for no task.
    std::uint64_t tick = 0;
  };
  /// A vector clock: for each lane, the tick of its latest task that is known to have finished.
  using Ticks = std::vector<std::uint64_t>;
  struct LaneSignal {
    bool raised = false;
    Ticks ticks;
    IssuedTask signal;
    /// The tick of the wait that last lowered the flag.
    std::uint64_t consumed_at = 0;
  };
  struct LaneProgress {
    Ticks ticks;
    std::vector<LaneSignal> flags;
    /// A wait whose signal has not run yet, and the lane's tasks behind it.
    std::deque<IssuedTask> deferred;
    IssuedTask last;
  };
  struct ChannelUse {
    IssuedTask last;
    /// Whether this rank has waited for any signal from the peer.
    bool peer_ready = false;
  };

  LaneProgress& state_of(Lane lane) { return lanes_[static_cast<int>(lane)]; }
  LaneSignal& flag_of(const Task& task);
  bool can_run(const Task& task);
  void run(IssuedTask issued);
  void run_deferred();
  void use_channel(const IssuedTask& issued, const Ticks& ticks);
  [[noreturn]] void fail(const IssuedTask& issued, std::string_view problem,
                         const IssuedTask* other = nullptr) const;

  Rank rank_;
  std::vector<LaneProgress> lanes_;
  std::unordered_map<Rank, ChannelUse> channels_;
  std::size_t deferred_ = 0;
};

}  // namespace plait::verify
