// Skips ahead through work that repeats: the iterations of a repeat, and calls back to back.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "backend_sim/job/job.hpp"
#include "backend_sim/job/lane_source.hpp"

namespace plait::sim {

/// When the machine is in a state that it has been in before, and every lane has more of the same
/// tasks ahead, all that happened between must happen again. The lanes then drop as many whole
/// periods as they can, and the job's time moves on by as much. Times are whole ticks, so the
/// result is the same to the bit.
///
/// The job must be alone on its machine, with no data and no observer, and `may_skip` must hold.
class PeriodSkipper {
 public:
  PeriodSkipper(JobContext& context, std::deque<LaneSource>& lanes);

  /// To be called between instants.
  void look_for_period() {
    if (std::exchange(context_.began_iteration, false)) look_at_iteration();
    if (std::exchange(context_.began_call, false)) look(calls_);
  }
  /// Machine::busy_times, with what the skipped periods add.
  std::vector<Seconds> busy_times() const;

 private:
  struct Snapshot {
    Seconds time = 0;
    std::uint64_t fingerprint = 0;
    std::vector<LaneSource::Progress> lanes;
    std::vector<Seconds> busy;
    std::uint64_t tasks = 0;
  };
  /// The search for a period among the marks of calls, or of iterations: see JobContext.
  struct Search {
    std::uint64_t marks = 0;
    std::optional<Snapshot> snapshot;
  };

  void look_at_iteration();
  void look(Search& search);
  Snapshot take_snapshot() const;
  std::int64_t periods_ahead(const Snapshot& before) const;
  void skip(const Snapshot& before, std::int64_t periods);
  Seconds now() const { return context_.machine.now() + context_.skipped; }

  JobContext& context_;
  std::deque<LaneSource>& lanes_;
  std::vector<Seconds> skipped_busy_;
  Search calls_;
  Search iterations_;
  /// Which repeat `iterations_` is about: the marker lane's queue, call and run.
  std::tuple<QueueId, int, std::uint32_t> repeat_{};
};

/// False if a part goes down after time 0, since a skip could jump past that time.
bool may_skip(const Job& job);

}  // namespace plait::sim
