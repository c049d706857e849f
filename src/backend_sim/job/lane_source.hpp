// One lane of one rank of a job, which hands its queue a task whenever that wants one.
#pragma once

#include <cstdint>
#include <functional>

#include "backend_sim/device/task_timing.hpp"
#include "backend_sim/job/simulated_ranks.hpp"
#include "backend_sim/machine.hpp"
#include "core/verify/lowering.hpp"

namespace plait::sim {

class Feed;

/// Called as each task goes to the machine, with the cluster's rank. It returns the task's tag.
using Tagger = std::function<Tag(Rank, const Task&)>;

/// What the feeds of one job have in common.
struct Stage {
  Machine& machine;
  verify::Lowering lower;
  EngineCosts costs;
  int cores = 1;
  int calls = 1;
  Tagger tagger;
  /// Called by each feed at its end, with the time at which its rank had issued everything.
  std::function<void(Seconds)> lane_finished;

  /// How far the job's time is ahead of the machine's, because repeating steps were skipped.
  Seconds skipped = 0;
  /// A lane of the first rank that is in a long repeat, and whether it has begun an iteration, or
  /// that rank a call, since these were last lowered.
  const Feed* pacer = nullptr;
  bool began_iteration = false;
  bool began_call = false;
};

class Feed : public TaskSource {
 public:
  /// Where a feed stands, and how it got there.
  struct Progress {
    int call = 0;
    Cursor::Position position;
    /// When its latest task was issued, and how many tasks have kept the lane waiting for that.
    Seconds issued = 0;
    std::uint64_t issued_late = 0;
  };

  Feed(Stage& stage, const Role& role, Lane lane, Seconds called, bool paces);

  bool next(Submission& submission) override;

  const Role& role() const { return role_; }
  Lane lane() const { return lane_; }
  QueueId queue() const { return queue_; }
  bool finished() const { return call_ == stage_.calls; }
  std::uint64_t tasks_fed() const { return tasks_fed_; }
  /// Of the latest task, over all calls.
  std::uint64_t number() const { return number_; }

  Progress progress() const { return {call_, cursor_.position(), issued_, issued_late_}; }
  std::int64_t steady_iterations_left() const { return cursor_.steady_iterations_left(); }
  /// Moves on as if it had fed so many more calls and iterations, whose issue takes `issuing`.
  void skip(int calls, std::int64_t iterations, Seconds issuing);

 private:
  bool next_call();
  void set_pace();

  Stage& stage_;
  const Role& role_;
  Lane lane_;
  bool paces_;
  QueueId queue_;
  int call_ = 0;
  Cursor cursor_;
  Issuer::Call issue_;
  Seconds issued_ = 0;
  std::uint64_t issued_late_ = 0;
  std::uint64_t number_ = 0;
  std::uint64_t tasks_fed_ = 0;
};

}  // namespace plait::sim
