#include "replay/trace/chakra_rank.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <queue>
#include <ranges>

namespace plait::replay {

void ChakraRank::add(const ChakraNode& node, const Work& work) {
  nodes_.push_back({node.id, work, static_cast<std::uint32_t>(after_.size()),
                    static_cast<std::uint32_t>(node.after.size())});
  after_.insert(after_.end(), node.after.begin(), node.after.end());
}

std::size_t ChakraRank::resolve_ids(const ChakraFile& file) {
  if (!std::ranges::is_sorted(nodes_, {}, &Entry::id)) std::ranges::sort(nodes_, {}, &Entry::id);
  if (const auto twice = std::ranges::adjacent_find(nodes_, {}, &Entry::id);
      twice != nodes_.end()) {
    file.fail(fmt::format("two nodes have the id {}", twice->id));
  }
  std::size_t unknown = 0;
  for (std::size_t position = 0; Entry & node : nodes_) {
    std::uint32_t kept = 0;
    for (std::uint32_t index = 0; index < node.count; ++index) {
      const std::uint64_t id = after_[node.first + index];
      const bool is_previous = position > 0 && nodes_[position - 1].id == id;
      const auto found = is_previous ? nodes_.begin() + static_cast<std::ptrdiff_t>(position - 1)
                                     : std::ranges::lower_bound(nodes_, id, {}, &Entry::id);
      if (found == nodes_.end() || found->id != id) {
        ++unknown;
      } else {
        after_[node.first + kept++] = found - nodes_.begin();
      }
    }
    node.count = kept;
    ++position;
  }
  return unknown;
}

/// Goes through the nodes by id. One that must wait for a later one is put aside until that is
/// done.
std::vector<std::uint32_t> ChakraRank::issue_order(const ChakraFile& file) const {
  std::vector<std::uint32_t> order;
  order.reserve(nodes_.size());
  std::vector<bool> done(nodes_.size());
  // For each awaited node: who waits, and how many of its dependencies it has found done.
  using Waiter = std::pair<std::uint32_t, std::uint32_t>;
  std::multimap<std::uint32_t, Waiter> put_aside;
  std::priority_queue<Waiter, std::vector<Waiter>, std::greater<>> next;
  for (std::uint32_t position = 0; position < nodes_.size(); ++position) {
    for (next.emplace(position, 0); !next.empty();) {
      auto [index, checked] = next.top();
      next.pop();
      const Entry& node = nodes_[index];
      while (checked < node.count && done[after_[node.first + checked]]) ++checked;
      if (checked < node.count) {
        put_aside.emplace(after_[node.first + checked], Waiter(index, checked));
        continue;
      }
      done[index] = true;
      order.push_back(index);
      const auto [first, end] = put_aside.equal_range(index);
      for (const auto& [awaited, waiter] : std::ranges::subrange(first, end)) next.push(waiter);
      put_aside.erase(first, end);
    }
  }
  if (!put_aside.empty()) {
    file.fail(fmt::format("node {} can never run, since its dependencies form a cycle",
                          nodes_[put_aside.begin()->first].id));
  }
  return order;
}

std::size_t ChakraRank::append_to(TraceGraph& graph, Rank rank, const ChakraFile& file) && {
  const std::size_t unknown = resolve_ids(file);
  // An event must end with a node that something off its stream waits for.
  std::vector<bool> ends_event(nodes_.size());
  for (const Entry& node : nodes_) {
    for (std::uint32_t index = 0; index < node.count; ++index) {
      const std::uint64_t before = after_[node.first + index];
      if (nodes_[before].work.stream != node.work.stream) ends_event[before] = true;
    }
  }

  struct Stream {
    EventId last = no_index;
    bool can_grow = false;
    /// For each other stream, the latest of its events that this one has waited for.
    std::map<std::uint32_t, EventId> awaited;
  };
  std::map<std::uint32_t, Stream> streams;
  std::vector<EventId> event_of(nodes_.size());
  for (const std::uint32_t position : issue_order(file)) {
    const auto& [id, work, first, count] = nodes_[position];
    Stream& stream = streams[work.stream];
    std::map<std::uint32_t, EventId> latest;
    std::vector<EventId> after;
    for (std::uint32_t index = 0; index < count; ++index) {
      const Work& before = nodes_[after_[first + index]].work;
      const EventId event = event_of[after_[first + index]];
      if (!before.is_in_order || !work.is_in_order) {
        after.push_back(event);
      } else if (before.stream != work.stream) {
        const auto [known, is_new] = stream.awaited.try_emplace(before.stream, event);
        if (is_new || known->second < event) latest[before.stream] = known->second = event;
      }
    }
    for (const auto& [other, event] : latest) after.push_back(event);

    if (stream.can_grow && after.empty() && graph.events[stream.last].idle == work.idle) {
      graph.events[stream.last].time += work.time;
    } else {
      if (work.is_in_order && stream.last != no_index) after.push_back(stream.last);
      stream.last =
          graph.add({rank, work.stream, work.call, work.idle, work.time, std::move(after)});
    }
    event_of[position] = stream.last;
    stream.can_grow = work.call == no_index && !ends_event[position];
  }
  return unknown;
}

}  // namespace plait::replay
