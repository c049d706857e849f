// The order that one rank's own signals put on its lanes.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/fabric/schedule.hpp"

namespace plait::verify {

/// Checks that lanes fork from main and join it, that they lose no signal and cannot deadlock among
/// themselves, and that they take turns on each channel. A wait for a peer is taken to end. Throws
/// RuleViolation.
class LaneOrder {
 public:
  LaneOrder(Rank rank, int lanes);

  /// Takes the tasks in the order of issue. Their lanes and signals must be in range.
  void issue(std::uint64_t number, const Task& task);
  /// Whether no lane waits for a signal that is yet to be issued.
  bool settled() const { return deferred_ == 0; }
  void finish() const;

 private:
  struct Issued {
    std::uint64_t number = 0;
    Task task;
    /// How many tasks its lane had run, itself included. 0 stands for no task.
    std::uint64_t tick = 0;
  };
  /// For each lane, the tick of its latest task that is known to be done.
  using Ticks = std::vector<std::uint64_t>;
  struct Flag {
    bool raised = false;
    Ticks ticks;
    Issued signal;
    std::uint64_t consumed_at = 0;
  };
  struct LaneState {
    Ticks ticks;
    std::vector<Flag> flags;
    std::deque<Issued> deferred;
    Issued last;
  };
  struct Channel {
    Issued last;
    bool peer_ready = false;
  };

  LaneState& state_of(Lane lane) { return lanes_[static_cast<int>(lane)]; }
  Flag& flag_of(const Task& task);
  bool can_run(const Task& task);
  void run(Issued issued);
  void run_deferred();
  void use_channel(const Issued& issued, const Ticks& ticks);
  [[noreturn]] void fail(const Issued& issued, std::string_view problem,
                         const Issued* other = nullptr) const;

  Rank rank_;
  std::vector<LaneState> lanes_;
  std::unordered_map<Rank, Channel> channels_;
  std::size_t deferred_ = 0;
};

}  // namespace plait::verify
