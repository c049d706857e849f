// Skips ahead through steps that repeat: the iterations of a repeat, and calls back to back.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "backend_sim/job/lane_source.hpp"

namespace plait::sim {

/// When the machine is in a state that it has been in before, and every lane has more of the same
/// tasks ahead, all that happened between must happen again. The lanes then drop as many whole
/// periods as they can, and the job's time moves on by as much. Times are whole ticks, so the
/// result is the same to the bit.
///
/// The job must be alone on its machine, with no data, no observer and no fault that has a date.
class Skipper {
 public:
  Skipper(Stage& stage, std::deque<Feed>& feeds, int wires);

  /// To be called between instants.
  void look() {
    if (std::exchange(stage_.began_iteration, false)) look_at_iteration();
    if (std::exchange(stage_.began_call, false)) look(calls_);
  }
  /// What the skipped periods add to Machine::busy_time.
  Seconds busy_time(WireId wire) const { return skipped_busy_.empty() ? 0 : skipped_busy_[wire]; }

 private:
  struct Snapshot {
    Seconds time = 0;
    std::uint64_t fingerprint = 0;
    std::vector<Feed::Progress> feeds;
    std::vector<Seconds> busy;
  };
  /// Looks for a period among marks of one sort.
  struct Search {
    std::uint64_t marks = 0;
    std::optional<Snapshot> snapshot;
  };

  void look_at_iteration();
  void look(Search& search);
  Snapshot take_snapshot() const;
  std::int64_t periods_ahead(const Snapshot& before) const;
  void skip(const Snapshot& before, std::int64_t periods);
  Seconds now() const { return stage_.machine.now() + stage_.skipped; }

  Stage& stage_;
  std::deque<Feed>& feeds_;
  int wires_;
  std::vector<Seconds> skipped_busy_;
  Search calls_;
  Search iterations_;
  /// Which repeat `iterations_` is about: the pacer's queue, call and run.
  std::tuple<QueueId, int, std::uint32_t> repeat_{};
};

}  // namespace plait::sim
