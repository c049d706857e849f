// Turns each rank's kernels and calls into a program: work, the calls that it issues, and those
// that it waits for. The profiler records no dependencies, so they are read from what ran when.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

/// Times of day are rounded, so tasks that follow each other may seem to overlap by this much.
constexpr Seconds rounding = 1e-6;

/// The times at which any of a rank's kernels ran.
class BusyTimes {
 public:
  /// The kernels are in the order of their starts.
  explicit BusyTimes(const std::vector<Kernel>& kernels) {
    for (const Kernel& kernel : kernels) {
      if (spans_.empty() || kernel.start > spans_.back().end) {
        spans_.push_back({kernel.start, kernel.start, total()});
      }
      spans_.back().end = std::max(spans_.back().end, kernel.end());
    }
  }

  bool empty() const { return spans_.empty(); }
  Seconds total() const { return empty() ? 0 : until(spans_.back().end); }
  Seconds first() const { return spans_.front().start; }
  Seconds last() const { return spans_.back().end; }

  /// How long the NPU had computed by this time.
  Seconds until(Seconds time) const {
    const Span* const span = latest(time);
    return span == nullptr ? 0 : span->before + (std::min(time, span->end) - span->start);
  }
  /// When the compute that began last before this time ends, or 0.
  Seconds end_of_latest(Seconds time) const {
    const Span* const span = latest(time);
    return span == nullptr ? 0 : span->end;
  }

 private:
  struct Span {
    Seconds start;
    Seconds end;
    /// The length of all earlier spans.
    Seconds before;
  };

  const Span* latest(Seconds time) const {
    const auto next = std::ranges::lower_bound(spans_, time, {}, &Span::start);
    return next == spans_.begin() ? nullptr : &*std::prev(next);
  }

  std::vector<Span> spans_;
};

/// One rank's step, on its own clock.
struct RankStep {
  BusyTimes busy;
  std::optional<StepTime> summary;
  /// Its parts, with their calls' indices.
  std::vector<std::pair<Part*, int>> parts{};
  Seconds begin = 0;
  Seconds end = 0;

  /// How much longer the profiler says that the step was than the tasks that are known.
  Seconds slack() const { return summary ? std::max(0.0, summary->total() - (end - begin)) : 0; }
};

RankStep rank_step_of(const RankRecords& facts) {
  RankStep step{BusyTimes(facts.kernels), {}};
  if (!facts.step_times.empty()) step.summary = facts.step_times.begin()->second;
  step.begin = step.busy.empty() ? facts.calls.front().start : step.busy.first();
  step.end = step.busy.empty() ? step.begin : step.busy.last();
  for (const CallRecord& call : facts.calls) {
    step.begin = std::min(step.begin, call.start);
    step.end = std::max(step.end, call.end());
  }
  return step;
}

/// Widens each step to the length that the profiler gives. Ranks without kernels are taken to go on
/// after their last call for as long as a rank with kernels does.
void widen_to_summaries(std::map<Rank, RankStep>& steps) {
  std::optional<Seconds> trailing;
  Seconds least_slack = std::numeric_limits<Seconds>::infinity();
  for (const auto& [rank, step] : steps) {
    least_slack = std::min(least_slack, step.slack());
    if (step.busy.empty() || step.parts.empty() || trailing) continue;
    Seconds last_call = step.begin;
    for (const auto& [part, call] : step.parts) last_call = std::max(last_call, part->record.end());
    trailing = step.end - last_call;
  }
  for (auto& [rank, step] : steps) {
    const Seconds slack = step.slack();
    const Seconds after =
        step.busy.empty() ? std::min(slack, trailing.value_or(least_slack / 2)) : slack;
    step.begin -= slack - after;
    step.end += after;
  }
}

/// If the rank waited for the call, when it began to. It did if it had nothing to compute when the
/// call ended, unless that was only a short gap between kernels that ran beside the call.
std::optional<Seconds> start_of_wait(const CallRecord& call, const BusyTimes& busy) {
  constexpr Seconds longest_gap = 100e-6;
  // The kernel that waited may seem to start a little before the call's last task has ended.
  const Seconds tail = std::clamp(call.duration / 10, rounding, 25e-6);
  const Seconds stopped = busy.end_of_latest(call.end() - tail);
  if (stopped <= call.start + rounding) return call.start;
  if (stopped < call.end() - std::min(longest_gap, call.duration / 2)) return stopped;
  return std::nullopt;
}

std::vector<Event> events_of(const RankStep& step) {
  struct Point {
    /// A call that ends as another starts comes first, and a call's own issue before its wait.
    Seconds order;
    Event::Kind kind;
    /// The rank works until the first of these times, and goes on from the second.
    Seconds reached;
    Seconds resumed;
    int call;
  };
  std::vector<Point> points;
  for (const auto& [part, call] : step.parts) {
    const CallRecord& record = part->record;
    points.push_back({record.start, Event::Kind::issue, record.start, record.start, call});
    if (const std::optional<Seconds> waits = start_of_wait(record, step.busy)) {
      points.push_back({std::max(record.start, record.end() - rounding), Event::Kind::wait, *waits,
                        record.end(), call});
    }
  }
  std::ranges::stable_sort(points, {}, &Point::order);
  points.push_back({step.end, Event::Kind::end, step.end, step.end, -1});

  double busy_share = 1;
  if (const auto& summary = step.summary; summary && summary->computing + summary->free > 0) {
    const Seconds alone = std::max(0.0, summary->computing - summary->overlapped);
    busy_share = alone / std::max(alone + summary->free, rounding);
  }
  std::vector<Event> events;
  Seconds now = step.begin;
  for (const Point& point : points) {
    const Seconds work = std::max(0.0, point.reached - now);
    const Seconds busy =
        step.busy.empty() ? work * busy_share : step.busy.until(now + work) - step.busy.until(now);
    const Seconds compute = std::clamp(busy, 0.0, work);
    events.push_back({point.kind, compute, work - compute, point.call});
    now = std::max(now, point.resumed);
  }
  return events;
}

/// Puts each call after those that its members waited for before they issued it, and after the
/// earlier calls of its group.
void sort_calls(Profile& profile) {
  const std::size_t count = profile.calls.size();
  std::vector<std::size_t> arrived(count);
  std::vector<int> place(count, -1);
  std::vector<std::vector<Rank>> blocked(count);
  std::map<Rank, std::size_t> next;
  std::queue<Rank> running;
  for (const auto& [rank, timeline] : profile.timelines) running.push(rank);
  std::vector<MeasuredCall> sorted;
  for (; !running.empty(); running.pop()) {
    const Rank rank = running.front();
    const std::vector<Event>& events = profile.timelines[rank].events;
    for (std::size_t& index = next[rank]; events[index].kind != Event::Kind::end; ++index) {
      const int call = events[index].call;
      if (place[call] >= 0) continue;
      if (events[index].kind == Event::Kind::wait) {
        blocked[call].push_back(rank);
        break;
      }
      std::vector<Part>& parts = profile.calls[call].parts;
      std::ranges::lower_bound(parts, rank, {}, &Part::rank)->issue = index;
      if (++arrived[call] < parts.size()) continue;
      place[call] = static_cast<int>(sorted.size());
      sorted.push_back(std::move(profile.calls[call]));
      for (const Rank waiting : blocked[call]) running.push(waiting);
    }
  }
  if (sorted.size() < count) {
    text::fail_at(profile.path, 0,
                  "its ranks wait for their calls in orders that contradict each other; give the "
                  "folders of one run only");
  }
  profile.calls = std::move(sorted);
  for (auto& [rank, timeline] : profile.timelines) {
    for (Event& event : timeline.events) {
      if (event.kind != Event::Kind::end) event.call = place[event.call];
    }
  }
}

}  // namespace

void build_timelines(const Records& records, const ClockShifts& shifts, Profile& profile) {
  std::map<Rank, RankStep> steps;
  std::vector<Rank> incomplete;
  std::vector<Rank> without_kernels;
  for (const auto& [rank, facts] : records.ranks) {
    RankStep& step = steps.emplace(rank, rank_step_of(facts)).first->second;
    if (!step.busy.empty() && step.summary && step.busy.total() < 0.9 * step.summary->computing) {
      incomplete.push_back(rank);
      step.busy = BusyTimes({});
    } else if (step.busy.empty()) {
      without_kernels.push_back(rank);
    }
  }
  for (int call = 0; call < std::ssize(profile.calls); ++call) {
    for (Part& part : profile.calls[call].parts)
      steps.at(part.rank).parts.emplace_back(&part, call);
  }
  widen_to_summaries(steps);

  Seconds origin = std::numeric_limits<Seconds>::infinity();
  for (const auto& [rank, step] : steps) origin = std::min(origin, step.begin + shifts.at(rank));
  for (const auto& [rank, step] : steps) {
    // A rank that shares no call with another has no clock in common with them either.
    const Seconds begin = step.parts.empty() ? 0 : step.begin + shifts.at(rank) - origin;
    Timeline& timeline = profile.timelines[rank] = {begin, events_of(step), !step.busy.empty()};
    if (timeline.has_kernels) {
      timeline.computing = step.busy.total();
    } else if (step.summary) {
      timeline.computing = step.summary->computing;
      timeline.unplaced_overlap = step.summary->overlapped;
    }
    profile.measured = std::max(profile.measured, step.end - step.begin);
  }
  sort_calls(profile);

  if (!incomplete.empty()) {
    profile.warnings.push_back(fmt::format(
        "The kernels listed for {} are only a part of the step's compute, so the list is cut short "
        "and is not used.",
        describe_ranks(incomplete)));
  }
  if (!without_kernels.empty()) {
    profile.notes.push_back(
        fmt::format("Without kernel_details.csv or a trace for {}, the time between calls counts "
                    "as work, and no "
                    "call as overlapped.",
                    describe_ranks(without_kernels)));
  }
}

}  // namespace plait::replay::profile
