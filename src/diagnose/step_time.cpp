#include "diagnose/step_time.hpp"

#include <algorithm>

namespace plait::diagnose {

using replay::profile::Event;
using replay::profile::MeasuredCall;
using replay::profile::Part;
using replay::profile::Profile;

Times measured_times(const Profile& profile) {
  Times times{{}, {}, profile.timelines};
  for (const MeasuredCall& call : profile.calls) {
    times.own.push_back(call.own);
    times.absent_wait.push_back(call.absent_wait);
  }
  return times;
}

Seconds step_time(const Profile& profile, const Times& times) {
  std::vector<Seconds> clocks(profile.ranks);
  for (const auto& [rank, timeline] : times.timelines) clocks[rank] = timeline.begin;
  // When all members have issued each call, and when each group is free for its next.
  std::vector<Seconds> starts(profile.calls.size());
  std::vector<Seconds> free(profile.groups.size());

  // Members may finish at different times, and keep their proportions.
  const auto end_of = [&](int index, const Part& part) {
    const MeasuredCall& call = profile.calls[index];
    const Seconds own = std::max(0.0, part.record.duration - part.wait - call.absent_wait);
    return starts[index] + (call.own > 0 ? own * times.own[index] / call.own : 0);
  };
  const auto on_event = [&](Rank rank, std::size_t index) {
    const Event& event = times.timelines.at(rank).events[index];
    Seconds& now = clocks[rank] += event.work();
    if (event.kind == Event::Kind::issue) starts[event.call] = std::max(starts[event.call], now);
    if (event.kind != Event::Kind::wait) return;
    const std::vector<Part>& parts = profile.calls[event.call].parts;
    now =
        std::max(now, end_of(event.call, *std::ranges::lower_bound(parts, rank, {}, &Part::rank)));
  };
  const auto on_call = [&](int index) {
    const MeasuredCall& call = profile.calls[index];
    starts[index] = std::max(starts[index], free[call.group]) + times.absent_wait[index];
    free[call.group] = starts[index] + times.own[index];
  };
  walk(profile, on_event, on_call);
  return std::max(std::ranges::max(clocks), free.empty() ? 0 : std::ranges::max(free));
}

}  // namespace plait::diagnose
