#include "core/planner/shared_wire.hpp"

#include <algorithm>

namespace plait {

void SharedWire::start(Seconds now, std::uint32_t transfer, double bytes, BytesPerSecond limit,
                       int passes) {
  advance_to(now);
  const auto key = [](const RateClass& known) { return std::pair(known.limit, known.passes); };
  auto own = std::ranges::lower_bound(classes_, std::pair(limit, passes), {}, key);
  if (own == classes_.end() || key(*own) != std::pair(limit, passes)) {
    own = classes_.insert(own, {limit, passes});
  }
  own->members.emplace(own->moved + bytes, transfer);
  share();
}

std::uint32_t SharedWire::end_next() {
  advance_to(next_end_);
  auto& members = classes_[next_class_].members;
  const std::uint32_t transfer = members.top().second;
  members.pop();
  share();
  return transfer;
}

void SharedWire::advance_to(Seconds now) {
  for (RateClass& each : classes_) {
    if (!each.members.empty()) each.moved += (now - updated_) * each.rate;
  }
  updated_ = now;
}

// Sets every class's rate, and finds the next end. Going from the lowest limit upwards, a class
// gets an equal share of the bandwidth that is left, or its limit if that is less.
void SharedWire::share() {
  const auto weight_of = [](const RateClass& each) {
    return static_cast<double>(each.members.size()) * each.passes;
  };
  double weight = 0;
  for (const RateClass& each : classes_) weight += weight_of(each);
  BytesPerSecond left = bandwidth_;
  next_end_ = std::numeric_limits<Seconds>::infinity();
  for (std::size_t index = 0; index < classes_.size(); ++index) {
    RateClass& each = classes_[index];
    if (each.members.empty()) continue;
    each.rate = std::min(each.limit, left / weight);
    left -= each.rate * weight_of(each);
    weight -= weight_of(each);
    const Seconds end = updated_ + std::max(0.0, each.members.top().first - each.moved) / each.rate;
    if (end >= next_end_) continue;
    next_end_ = end;
    next_class_ = index;
  }
}

}  // namespace plait
