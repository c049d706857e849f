#include "service/tracer.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace plait {

std::string title_of(const Task& task, const Team& team) {
  return title_of(task.verb, task.peer == no_peer ? no_peer : team.members()[task.peer]);
}

Tracer::Tracer(std::vector<Rank> ranks) : ranks_(std::move(ranks)) { std::ranges::sort(ranks_); }

bool Tracer::shows(Rank rank) const {
  return ranks_.empty() || std::ranges::binary_search(ranks_, rank);
}

void Tracer::add(const Team& team, const std::string& prefix, const sim::TaskEvent& event) {
  if (!shows(event.rank)) return;
  // A full trace drops the span and only counts it, so no text is formatted for it.
  if (trace_.full()) return trace_.add(event.rank, {}, {});
  trace_.add(
      event.rank, fmt::format("{}lane {}", prefix, static_cast<int>(event.task.lane)),
      {title_of(event.task, team), event.times.start, event.times.end, describe(event.task)});
}

void Tracer::add(std::span<const Rank> ranks, const std::string& track, const Trace::Span& span) {
  for (const Rank rank : ranks) {
    if (shows(rank)) trace_.add(rank, track, span);
  }
}

void trace(const Plan& plan, Tracer& tracer) {
  const auto on_task = [&](std::size_t group, const sim::TaskEvent& event) {
    const std::string prefix = plan.groups.size() > 1 ? fmt::format("group {} ", group) : "";
    tracer.add(plan.groups[group].team, prefix, event);
  };
  simulate(plan, {.on_task = on_task});
}

}  // namespace plait
