#include "service/critical_path.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "service/tracer.hpp"

namespace plait {
namespace {

std::string kind_of(const sim::TaskEvent& event, const Team& team) {
  const Task& task = event.task;
  if (!moves_data(task.verb)) return "signal";
  if (task.peer == no_peer) return fmt::format("local {}", name(task.verb));
  const Link link = team.cluster().link(event.rank, team.members()[task.peer]);
  return fmt::format("{} transfer", name(link.kind));
}

}  // namespace

void CriticalPath::add(std::size_t group, const sim::TaskEvent& event) {
  if (records_.size() <= event.id) records_.resize(event.id + 1);
  records_[event.id] = {group, event};
}

std::vector<PathSegment> CriticalPath::segments() const {
  // The records are in order of id, which within a lane is the order of execution.
  std::vector<sim::Tag> earlier_in_lane(records_.size(), sim::no_tag);
  std::map<std::tuple<std::size_t, Rank, Lane>, sim::Tag> latest;
  sim::Tag at = sim::no_tag;
  for (const auto& [group, event] : records_) {
    if (event.id == sim::no_tag) continue;
    sim::Tag& last =
        latest.try_emplace({group, event.rank, event.task.lane}, sim::no_tag).first->second;
    earlier_in_lane[event.id] = std::exchange(last, event.id);
    if (at == sim::no_tag || event.times.end >= records_[at].event.times.end) at = event.id;
  }
  if (at == sim::no_tag) return {};

  std::vector<PathSegment> segments;
  Seconds covered_from = records_[at].event.times.end;
  Rank rank = 0;
  while (at != sim::no_tag) {
    const auto& [group, event] = records_[at];
    const Team& team = plan_.groups[group].team;
    const bool held_up = event.cause != sim::no_tag;
    const Seconds began = held_up ? records_[event.cause].event.times.end : event.times.start;
    rank = event.rank;
    if (began < covered_from) {
      segments.push_back(
          {kind_of(event, team), title_of(event.task, team), rank, began, covered_from});
      covered_from = began;
    }
    // If the task was ready before the host had issued it, the host was the limit. The host never
    // waits for the device, so no earlier task can be on the path.
    const bool issued_late = event.times.start > event.times.ready;
    at = held_up ? event.cause : (issued_late ? sim::no_tag : earlier_in_lane[at]);
  }
  if (covered_from > 0) segments.push_back({"launch and issue", "issue", rank, 0, covered_from});
  std::ranges::reverse(segments);
  return segments;
}

}  // namespace plait
