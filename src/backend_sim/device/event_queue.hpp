// The simulated clock, and the events that lie ahead of it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "backend_sim/network/pool.hpp"
#include "core/base/hash.hpp"
#include "core/topology/cluster.hpp"
#include "plait/types.hpp"

namespace plait::sim {

/// Collectives put thousands of events on the same instant, so the heap orders batches of them.
/// Events of one instant keep the order in which they were added.
template <class Event>
class EventQueue {
 public:
  Seconds now() const { return now_; }
  bool is_due(Seconds time) const { return time <= now_; }

  /// Sets the clock to any time. Events that are due stay due, and all later ones are dropped.
  void restart(Seconds time) {
    ahead_.clear();
    batches_ = {};
    open_ = {};
    now_ = time;
  }

  void add(Seconds time, const Event& event) {
    if (is_due(time)) return due_.push_back(event);
    Open& open = open_for(time);
    if (open.time != time) {
      open = {time, batches_.take()};
      ahead_.emplace_back(time, ++batches_opened_, open.batch);
      std::ranges::push_heap(ahead_, std::greater<>());
    }
    batches_[open.batch].push_back(event);
  }

  bool has_due() const { return taken_ < due_.size(); }
  Event take_due() {
    const Event event = due_[taken_++];
    // If tasks cost no time, a whole job runs within one instant, so the list is trimmed as it
    // goes.
    if (taken_ == due_.size() || (taken_ >= 4096 && taken_ * 2 >= due_.size())) {
      due_.erase(due_.begin(), due_.begin() + static_cast<std::ptrdiff_t>(taken_));
      taken_ = 0;
    }
    return event;
  }

  /// The time of the next event for which `is_current` holds, or `never`. Events that have been
  /// superseded are dropped on the way. Nothing may be due.
  template <class IsCurrent>
  Seconds next_time(IsCurrent&& is_current) {
    if (ahead_.size() > purge_above_) purge(is_current);
    for (; !ahead_.empty(); pop()) {
      const auto [time, order, batch] = ahead_.front();
      if (std::ranges::any_of(batches_[batch], is_current)) return time;
    }
    return never;
  }

  /// Moves the clock no further than `next_time`, and makes the events of that instant due.
  void advance_to(Seconds time) {
    now_ = time;
    for (; !ahead_.empty() && is_due(std::get<0>(ahead_.front())); pop()) {
      const std::vector<Event>& events = batches_[std::get<2>(ahead_.front())];
      due_.insert(due_.end(), events.begin(), events.end());
    }
  }

  /// Visits what is not yet due, in no order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const auto& [time, order, batch] : ahead_) {
      for (const Event& event : batches_[batch]) visit(time, event);
    }
  }

 private:
  /// A batch that more events of its time may join.
  struct Open {
    Seconds time = -1;
    std::uint32_t batch = no_id;
  };
  /// A batch's time, its number in order of creation, and its id.
  using Entry = std::tuple<Seconds, std::uint64_t, std::uint32_t>;

  Open& open_for(Seconds time) {
    return open_[scramble(std::bit_cast<std::uint64_t>(time)) % open_.size()];
  }

  void pop() {
    release(ahead_.front());
    std::ranges::pop_heap(ahead_, std::greater<>());
    ahead_.pop_back();
  }

  void release(const Entry& entry) {
    const auto [time, order, batch] = entry;
    if (Open& open = open_for(time); open.batch == batch) open = {};
    // Batches are reused. If a big one kept its memory, in time every batch would hold as much.
    if (batches_[batch].capacity() > 64) batches_[batch] = std::vector<Event>();
    batches_[batch].clear();
    batches_.release(batch);
  }

  // Each change of a flow's rate supersedes the event of its end, and these would fill the heap.
  template <class IsCurrent>
  void purge(IsCurrent&& is_current) {
    std::erase_if(ahead_, [&](const Entry& entry) {
      const bool is_stale = std::ranges::none_of(batches_[std::get<2>(entry)], is_current);
      if (is_stale) release(entry);
      return is_stale;
    });
    std::ranges::make_heap(ahead_, std::greater<>());
    purge_above_ = 3 * ahead_.size() + 1024;
  }

  Seconds now_ = 0;
  std::vector<Event> due_;
  std::size_t taken_ = 0;
  /// A heap, with the earliest on top.
  std::vector<Entry> ahead_;
  Pool<std::vector<Event>> batches_;
  std::size_t purge_above_ = 1024;
  std::uint64_t batches_opened_ = 0;
  /// Recent batches, by a hash of their time.
  std::array<Open, 256> open_{};
};

}  // namespace plait::sim
