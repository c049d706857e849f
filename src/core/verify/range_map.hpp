// A value for every byte of an address space, stored as runs of equal values.
#pragma once

#include <algorithm>
#include <iterator>
#include <limits>
#include <map>

#include "plait/types.hpp"

namespace plait::verify {

/// Every byte starts as Value{}. Ranges are half open, and must not be empty.
template <class Value>
class RangeMap {
 public:
  /// Calls `visit(begin, end, value)` for each run, cut to the range.
  template <class Visit>
  void for_each(Bytes begin, Bytes end, Visit&& visit) const {
    for (auto run = std::prev(runs_.upper_bound(begin)); run->first < end;) {
      const auto next = std::next(run);
      visit(std::max(begin, run->first), std::min(end, next->first), run->second);
      run = next;
    }
  }

  /// Like for_each, but `change` may modify the value. Neighbouring runs that become equal are
  /// merged.
  template <class Change>
  void update(Bytes begin, Bytes end, Change&& change) {
    const auto first = cut_at(begin);
    const auto last = cut_at(end);
    for (auto run = first; run != last;) {
      const auto next = std::next(run);
      change(run->first, next->first, run->second);
      if (run != runs_.begin() && std::prev(run)->second == run->second) runs_.erase(run);
      run = next;
    }
    if (last->first != limit && std::prev(last)->second == last->second) runs_.erase(last);
  }

  void assign(Bytes begin, Bytes end, const Value& value) {
    update(begin, end, [&](Bytes, Bytes, Value& old) { old = value; });
  }

 private:
  static constexpr Bytes limit = std::numeric_limits<Bytes>::max();

  auto cut_at(Bytes offset) {
    const auto after = runs_.lower_bound(offset);
    if (after->first == offset) return after;
    return runs_.emplace_hint(after, offset, std::prev(after)->second);
  }

  // By the offset at which each run begins. It ends where the next begins.
  std::map<Bytes, Value> runs_{{0, Value{}}, {limit, Value{}}};
};

}  // namespace plait::verify
