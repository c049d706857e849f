#include "replay/trace/recorded_device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace plait::replay {
namespace {

using Kind = cann::RecordedStep::Kind;

/// Differences of large clock readings are equal only after rounding, and only equal ones repeat.
Seconds in_nanoseconds(Seconds time) { return std::round(std::max(time, 0.0) * 1e9) * 1e-9; }

void add_to(std::vector<EventId>& events, const std::vector<EventId>& more) {
  for (const EventId event : more) {
    if (std::ranges::count(events, event) == 0) events.push_back(event);
  }
}

}  // namespace

void RecordedDevice::add(const cann::RecordedStep& step) {
  if (step.kind == Kind::synchronise) return synchronise(step);
  Stream& stream = stream_of(step);
  if (step.kind == Kind::work) {
    stream.compute += step.time;
    stream.compute_end = std::max(stream.compute_end, step.issued) + step.time;
    return;
  }
  write_compute(stream);
  switch (step.kind) {
    case Kind::record: marks_[step.mark] = stream.frontier; break;
    case Kind::await: add_to(stream.frontier, marks_[step.mark]); break;
    case Kind::begin_call: {
      const bool is_message = graph_.calls[step.call].action.collective->op == Op::sendrecv;
      const std::vector<Rank>& ranks = graph_.calls[step.call].group->members.front();
      const std::uint32_t own =
          is_message ? graph_.stream_of_messages(ranks.front(), ranks.back()) : stream.id;
      stream.frontier = awaited_at(stream, step.issued);
      open_calls_[step.call] = graph_.add({.rank = rank_,
                                           .stream = own,
                                           .call = static_cast<std::uint32_t>(step.call),
                                           .after = stream.frontier});
      break;
    }
    case Kind::end_call:
      if (const auto open = open_calls_.extract(step.call)) {
        const std::vector<EventId>& implied = graph_.events[open.mapped()].after;
        std::erase_if(stream.frontier,
                      [&](EventId event) { return std::ranges::count(implied, event) > 0; });
        stream.frontier.push_back(open.mapped());
      }
      break;
    default: break;
  }
}

void RecordedDevice::finish() {
  for (auto& [queue, stream] : streams_) write_compute(stream);
  write_host_until(resumed_);
}

RecordedDevice::Stream& RecordedDevice::stream_of(const cann::RecordedStep& step) {
  const auto [entry, is_new] = streams_.try_emplace(step.stream);
  if (is_new)
    entry->second.id =
        graph_.stream(streams_.size() == 1 ? "main" : fmt::format("stream {}", streams_.size()));
  return entry->second;
}

void RecordedDevice::write_compute(Stream& stream) {
  if (stream.compute == 0) return;
  const Seconds time = std::exchange(stream.compute, 0);
  std::vector<EventId> after = awaited_at(stream, std::exchange(stream.compute_end, 0) - time);
  stream.frontier = {graph_.add({.rank = rank_,
                                 .stream = stream.id,
                                 .time = in_nanoseconds(time),
                                 .after = std::move(after)})};
  stream.held_until += time;
}

/// What an event must wait for, if the host lets it start at `issued`.
std::vector<EventId> RecordedDevice::awaited_at(Stream& stream, Seconds issued) {
  std::vector<EventId> after = stream.frontier;
  if (issued <= stream.held_until && stream.held_until > 0) return after;
  stream.held_until = issued;
  if (in_nanoseconds(issued - resumed_) == 0) {
    add_to(after, host_frontier_);
    return after;
  }
  const auto [instant, is_new] = host_instants_.try_emplace(in_nanoseconds(issued));
  if (is_new)
    instant->second = graph_.add({.rank = rank_, .stream = graph_.stream("host"), .idle = true});
  after.push_back(instant->second);
  return after;
}

void RecordedDevice::write_host_until(Seconds clock) {
  clock = in_nanoseconds(clock);
  if (in_nanoseconds(clock - resumed_) > 0 && !host_instants_.contains(clock)) {
    host_instants_[clock] =
        graph_.add({.rank = rank_, .stream = graph_.stream("host"), .idle = true});
  }
  for (const auto& [instant, event] : std::exchange(host_instants_, {})) {
    graph_.events[event].time = in_nanoseconds(instant - std::exchange(resumed_, instant));
    graph_.events[event].after = std::exchange(host_frontier_, {event});
  }
}

void RecordedDevice::synchronise(const cann::RecordedStep& step) {
  for (auto& [queue, stream] : streams_) {
    write_compute(stream);
    stream.held_until = 0;
  }
  write_host_until(step.issued);
  add_to(host_frontier_, marks_[step.mark]);
  resumed_ = std::max(resumed_, step.time);
}

}  // namespace plait::replay
