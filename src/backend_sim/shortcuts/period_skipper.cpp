#include "backend_sim/shortcuts/period_skipper.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace plait::sim {
namespace {

/// The longest period that is found, in marks. A snapshot is taken at marks 1, 2, 4, 8 and so on,
/// and is compared with this many that follow, so a job that never becomes periodic pays little.
constexpr std::uint64_t longest_period = 8;

}  // namespace

PeriodSkipper::PeriodSkipper(JobContext& context, std::deque<LaneSource>& lanes)
    : context_(context), lanes_(lanes) {}

std::vector<Seconds> PeriodSkipper::busy_times() const {
  std::vector<Seconds> times = context_.machine.busy_times();
  std::ranges::transform(skipped_busy_, times, times.begin(), std::plus());
  return times;
}

void PeriodSkipper::look_at_iteration() {
  const LaneSource::Progress marker_lane = context_.marker_lane->progress();
  const std::tuple repeat{context_.marker_lane->queue(), marker_lane.call,
                          marker_lane.position.run};
  if (std::exchange(repeat_, repeat) != repeat) iterations_ = {};
  look(iterations_);
}

void PeriodSkipper::look(Search& search) {
  const std::uint64_t marks = ++search.marks;
  if (search.snapshot) {
    const std::int64_t periods = periods_ahead(*search.snapshot);
    if (periods > 0 && context_.machine.fingerprint() == search.snapshot->fingerprint) {
      skip(*search.snapshot, periods);
      search = {};
      return;
    }
    if (marks - std::bit_floor(marks) >= longest_period) search.snapshot.reset();
  }
  if (std::has_single_bit(marks)) search.snapshot = take_snapshot();
}

PeriodSkipper::Snapshot PeriodSkipper::take_snapshot() const {
  Snapshot snapshot{now(), context_.machine.fingerprint()};
  snapshot.lanes.reserve(lanes_.size());
  for (const LaneSource& source : lanes_) snapshot.lanes.push_back(source.progress());
  snapshot.busy = busy_times();
  snapshot.tasks = context_.tasks_simulated + context_.tasks_skipped;
  return snapshot;
}

/// How many more times all lanes can do what they have done since the snapshot.
std::int64_t PeriodSkipper::periods_ahead(const Snapshot& before) const {
  const Seconds period = now() - before.time;
  std::optional<std::int64_t> periods;
  auto earlier = before.lanes.begin();
  for (const LaneSource& source : lanes_) {
    const LaneSource::Progress& then = *earlier++;
    const LaneSource::Progress here = source.progress();
    if (here.position.run != then.position.run ||
        here.position.instruction != then.position.instruction ||
        here.repeats_left != then.repeats_left)
      return 0;
    const int calls = here.call - then.call;
    const std::int64_t iterations = here.position.iteration - then.position.iteration;
    if (calls == 0 && iterations == 0) continue;
    if (calls != 0 && iterations != 0) return 0;

    // The period holds only if issuing takes just as long, or is faster and never made the lane
    // wait.
    const Seconds issuing = here.issued - then.issued;
    if (issuing > period || (issuing < period && here.issued_late != then.issued_late)) return 0;
    const std::int64_t room = calls != 0 ? (context_.calls - 1 - here.call) / calls
                                         : source.steady_iterations_left() / iterations;
    if (room <= 0) return 0;
    periods = std::min(periods.value_or(room), room);
  }
  return periods.value_or(0);
}

void PeriodSkipper::skip(const Snapshot& before, std::int64_t periods) {
  const auto times = static_cast<double>(periods);
  auto earlier = before.lanes.begin();
  for (LaneSource& source : lanes_) {
    const LaneSource::Progress& then = *earlier++;
    const LaneSource::Progress here = source.progress();
    source.skip(static_cast<int>(periods * (here.call - then.call)),
                periods * (here.position.iteration - then.position.iteration),
                times * (here.issued - then.issued));
  }
  const std::vector<Seconds> busy = busy_times();
  skipped_busy_.resize(busy.size());
  for (std::size_t resource = 0; resource < busy.size(); ++resource) {
    const Seconds then = resource < before.busy.size() ? before.busy[resource] : 0;
    skipped_busy_[resource] += times * (busy[resource] - then);
  }
  context_.tasks_skipped +=
      periods * (context_.tasks_simulated + context_.tasks_skipped - before.tasks);
  context_.skipped += times * (now() - before.time);
}

bool may_skip(const Job& job) {
  return std::ranges::all_of(job.team.cluster().faults(), [](const Fault& fault) {
    return fault.down_at == never || fault.down_at == 0;
  });
}

}  // namespace plait::sim
