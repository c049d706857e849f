#include "replay/repeats.hpp"

#include <map>
#include <unordered_map>

namespace plait::replay {
namespace {

/// A body starts again where its first item recurs. Only so many recurrences are tried.
constexpr int most_candidates = 32;
constexpr std::size_t longest_body = std::size_t{1} << 18;

class RepeatFinder {
 public:
  explicit RepeatFinder(std::vector<int> items) : found_{std::move(items)} {}

  /// Short bodies come first, so that each is one item by the time that longer ones are sought.
  RepeatedSequence find() && {
    for (std::size_t longest = 1; longest <= longest_body; longest *= 4) shorten(longest);
    return std::move(found_);
  }

 private:
  void shorten(std::size_t longest) {
    const std::vector<int>& items = found_.items;
    const std::vector<std::size_t> next = recurrences();
    mismatches_.clear();
    std::vector<int> shorter;
    for (std::size_t at = 0; at < items.size();) {
      std::size_t period = 0;
      std::size_t times = 1;
      std::size_t again = next[at];
      for (int tried = 0; tried < most_candidates && again < items.size() && again - at <= longest;
           ++tried, again = next[again]) {
        period = again - at;
        times = 1 + (first_mismatch(at, period) - at) / period;
        if (times > 1) break;
      }
      if (times == 1) {
        shorter.push_back(items[at++]);
        continue;
      }
      shorter.push_back(item_for({times, {&items[at], &items[at + period]}}));
      at += times * period;
    }
    found_.items = std::move(shorter);
  }

  /// For each position, the next one with the same item, or else the end.
  std::vector<std::size_t> recurrences() const {
    const std::vector<int>& items = found_.items;
    std::vector<std::size_t> next(items.size());
    std::unordered_map<int, std::size_t> seen;
    for (std::size_t at = items.size(); at-- > 0;) {
      std::size_t& latest = seen.try_emplace(items[at], items.size()).first->second;
      next[at] = latest;
      latest = at;
    }
    return next;
  }

  /// The first position from `at` whose item does not recur after `period`. Remembering it keeps
  /// the search linear.
  std::size_t first_mismatch(std::size_t at, std::size_t period) {
    const std::vector<int>& items = found_.items;
    std::size_t& end = mismatches_[period];
    end = std::max(end, at);
    while (end + period < items.size() && items[end] == items[end + period]) ++end;
    return end;
  }

  int item_for(const Repeat& repeat) {
    const auto [entry, is_new] = known_.try_emplace(repeat, -1 - std::ssize(found_.repeats));
    if (is_new) found_.repeats.push_back(repeat);
    return entry->second;
  }

  RepeatedSequence found_;
  std::map<Repeat, int> known_;
  std::unordered_map<std::size_t, std::size_t> mismatches_;
};

}  // namespace

RepeatedSequence find_repeats(std::vector<int> items) {
  return RepeatFinder(std::move(items)).find();
}

}  // namespace plait::replay
