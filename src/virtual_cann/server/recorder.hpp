// Keeps what the program's streams and hosts have done. Of a call it keeps the two ends, not the
// tasks.
#pragma once

#include "virtual_cann/protocol/recording.hpp"
#include "virtual_cann/server/job_state.hpp"

namespace plait::cann {

class Recorder {
 public:
  /// A step that has run, and has kept its queue from `start` to `end`.
  void add_step(const Queue& queue, const QueuedStep& step, Seconds start, Seconds end);
  /// The caller's clock is about to go on to `resumed`, after a wait for the mark if there is one.
  /// `submitted` is the number of the job's steps so far.
  void add_wait(const Caller& caller, const Mark* mark, Seconds resumed, std::uint64_t submitted);

  const Recording& recording() const { return recording_; }

 private:
  void add_ends_of_call(RecordedStep recorded, const LiveCall& call);

  Recording recording_;
};

}  // namespace plait::cann
