// Supplies the tasks of one lane of one rank, each at the moment when its queue needs it.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "backend_sim/device/machine.hpp"
#include "backend_sim/device/task_timing.hpp"
#include "backend_sim/job/simulated_ranks.hpp"
#include "core/verify/lowering.hpp"

namespace plait::sim {

class LaneSource;

/// Called as each task goes to the machine, with the cluster's rank. It returns the task's tag.
using Tagger = std::function<Tag(Rank, const Task&)>;

/// What the lanes of one job have in common.
struct JobContext {
  Machine& machine;
  verify::Lowering lower;
  EngineCosts costs;
  int cores = 1;
  bool has_unaligned_shares = false;
  Detour detour = Detour::none;
  int calls = 1;
  Tagger tagger;
  /// Called by each lane at its end, with the time at which its rank had issued everything.
  std::function<void(Seconds)> lane_finished;

  /// Over all lanes so far.
  std::uint64_t tasks_simulated = 0;
  std::uint64_t tasks_skipped = 0;
  std::uint64_t repeats_simulated = 0;
  /// How far the job's time is ahead of the machine's, because periods were skipped.
  Seconds skipped = 0;
  /// Period skipping compares the machine's state only at *marks*: the moments when the first rank
  /// begins a call, or an iteration of a long repeat. This lane's iterations are the ones that
  /// count.
  const LaneSource* marker_lane = nullptr;
  /// A lane sets these at a mark, and the period skipper clears them when it has looked.
  bool began_iteration = false;
  bool began_call = false;
};

class LaneSource : public TaskSource {
 public:
  /// How far a lane has come.
  struct Progress {
    int call = 0;
    LaneCursor::Position position;
    /// When its latest task was issued.
    Seconds issued = 0;
    /// How many of its tasks were issued only after the lane was ready for them.
    std::uint64_t issued_late = 0;
    /// On how many more channels its latest signal or wait is yet to be repeated.
    std::size_t repeats_left = 0;
  };

  /// `sets_marks` is true for the lanes of the first simulated rank.
  LaneSource(JobContext& context, const RankProgram& program, Lane lane, Seconds called,
             bool sets_marks);

  /// `submission` must hold what the call before left in it.
  bool next(Submission& submission) override;

  const RankProgram& program() const { return program_; }
  Lane lane() const { return lane_; }
  QueueId queue() const { return queue_; }
  bool finished() const { return call_ == context_.calls; }
  /// The latest task's number among all that its rank issues, over all calls.
  std::uint64_t number() const { return number_; }

  Progress progress() const {
    return {call_, cursor_.position(), issued_, issued_late_, repeats_.size()};
  }
  std::int64_t steady_iterations_left() const { return cursor_.steady_iterations_left(); }
  /// Moves on as if it had supplied so many more calls and iterations, whose issue takes `issuing`.
  void skip(int calls, std::int64_t iterations, Seconds issuing);

 private:
  bool next_call();
  void apply_to_class(const Task& task, Submission& submission);
  void take_repeat(Submission& submission);
  void mark_iteration();

  JobContext& context_;
  const RankProgram& program_;
  Lane lane_;
  bool sets_marks_;
  QueueId queue_;
  int call_ = 0;
  LaneCursor cursor_;
  Issuer::Call issue_;
  Seconds issued_ = 0;
  std::uint64_t issued_late_ = 0;
  std::uint64_t number_ = 0;
  /// The latest signal or wait of a class, and the channels on which it has yet to be submitted.
  Signal signal_{};
  std::span<const RankPair> repeats_;
};

}  // namespace plait::sim
