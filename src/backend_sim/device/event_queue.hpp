// The simulated clock, and the events that lie ahead of it.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <tuple>
#include <vector>

#include "backend_sim/flat_map.hpp"
#include "backend_sim/pool.hpp"
#include "plait/types.hpp"

namespace plait::sim {

/// Collectives put thousands of events on the same instant, so the heap orders batches of them.
/// Events of one instant keep the order in which they were added.
template <class Event>
class Agenda {
 public:
  Seconds now() const { return now_; }
  bool is_due(Seconds time) const { return time <= now_; }

  /// Sets the clock to any time, which events that are due move to. No later event may matter.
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
    // With free tasks, a whole job can run within one instant.
    if (taken_ == due_.size() || (taken_ >= 4096 && taken_ * 2 >= due_.size())) {
      due_.erase(due_.begin(), due_.begin() + static_cast<std::ptrdiff_t>(taken_));
      taken_ = 0;
    }
    return event;
  }

  /// Moves the clock to the next event that `matters`, if there is one.
  template <class Matters>
  bool advance(Matters&& matters) {
    if (ahead_.size() > purge_above_) purge(matters);
    while (!ahead_.empty()) {
      const auto [time, order, batch] = ahead_.front();
      if (has_due() && !is_due(time)) break;
      const std::vector<Event>& events = batches_[batch];
      if (!has_due() && std::ranges::any_of(events, matters)) now_ = time;
      if (is_due(time)) due_.insert(due_.end(), events.begin(), events.end());
      release(ahead_.front());
      std::ranges::pop_heap(ahead_, std::greater<>());
      ahead_.pop_back();
    }
    return has_due();
  }

  /// Visits what is not yet due, in no order.
  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const auto& [time, order, batch] : ahead_) {
      for (const Event& event : batches_[batch]) visit(time, event);
    }
  }

 private:
  struct Open {
    Seconds time = -1;
    std::uint32_t batch = nobody;
  };
  using Entry = std::tuple<Seconds, std::uint64_t, std::uint32_t>;

  Open& open_for(Seconds time) {
    return open_[scramble(std::bit_cast<std::uint64_t>(time)) % open_.size()];
  }

  void release(const Entry& entry) {
    const auto [time, order, batch] = entry;
    if (Open& open = open_for(time); open.batch == batch) open = {};
    // A big batch gives its memory back, or in time every batch would hold as much.
    if (batches_[batch].capacity() > 64) batches_[batch] = std::vector<Event>();
    batches_[batch].clear();
    batches_.release(batch);
  }

  // Each change of a flow's rate leaves behind an event that no longer matters.
  template <class Matters>
  void purge(Matters&& matters) {
    std::erase_if(ahead_, [&](const Entry& entry) {
      const bool is_stale = std::ranges::none_of(batches_[std::get<2>(entry)], matters);
      if (is_stale) release(entry);
      return is_stale;
    });
    std::ranges::make_heap(ahead_, std::greater<>());
    purge_above_ = 3 * ahead_.size() + 1024;
  }

  Seconds now_ = 0;
  std::vector<Event> due_;
  std::size_t taken_ = 0;
  /// A heap.
  std::vector<Entry> ahead_;
  Pool<std::vector<Event>> batches_;
  std::size_t purge_above_ = 1024;
  std::uint64_t batches_opened_ = 0;
  /// Recent batches, by a hash of their time.
  std::array<Open, 256> open_{};
};

}  // namespace plait::sim
