#include "core/verify/interleaving.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "core/verify/rules.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

struct Cursor {
  Rank rank = 0;
  std::vector<std::uint32_t> numbers;
  std::size_t next = 0;

  bool finished() const { return next == numbers.size(); }
};

class Interleaver {
 public:
  Interleaver(std::span<const TaskList> ranks, const Lowering& lowering)
      : ranks_(ranks), lowering_(lowering) {
    for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
      const std::size_t main = cursors_.size();
      for (std::uint32_t number = 0; number < ranks[rank].size(); ++number) {
        const std::size_t lane = main + static_cast<std::size_t>(ranks[rank][number].lane);
        if (cursors_.size() <= lane) cursors_.resize(lane + 1, {rank});
        cursors_[lane].numbers.push_back(number);
      }
    }
  }

  void run(const std::function<void(Rank, std::uint32_t, const DeviceTask&)>& execute) {
    std::deque<Cursor*> runnable;
    for (Cursor& cursor : cursors_) runnable.push_back(&cursor);
    for (; !runnable.empty(); runnable.pop_front()) {
      for (Cursor& cursor = *runnable.front(); !cursor.finished(); ++cursor.next) {
        const DeviceTask task = lower(cursor, cursor.next);
        if (task.verb == Verb::wait && raised_.erase(task.notify) == 0) {
          waiters_[task.notify] = &cursor;
          break;
        }
        if (task.verb == Verb::signal) {
          raised_.insert(task.notify);
          if (const auto waiter = waiters_.extract(task.notify))
            runnable.push_back(waiter.mapped());
        }
        execute(cursor.rank, cursor.numbers[cursor.next], task);
      }
    }
    const auto stuck = std::ranges::find_if_not(cursors_, &Cursor::finished);
    if (stuck != cursors_.end()) throw RuleViolation("deadlock: " + explain(&*stuck));
  }

 private:
  DeviceTask lower(const Cursor& cursor, std::size_t position) const {
    return lowering_(cursor.rank, ranks_[cursor.rank][cursor.numbers[position]]);
  }

  std::string place_of(const Cursor& cursor) const {
    const std::uint32_t number = cursor.numbers[cursor.next];
    return locate(cursor.rank, number, ranks_[cursor.rank][number]);
  }

  // Follows each stuck lane to the one that owes it a signal, as far as the cause.
  std::string explain(const Cursor* stuck) const {
    std::unordered_map<NotifyId, const Cursor*> owed_by;
    for (const Cursor& cursor : cursors_) {
      for (std::size_t position = cursor.next; position < cursor.numbers.size(); ++position) {
        const DeviceTask task = lower(cursor, position);
        if (task.verb == Verb::signal) owed_by.emplace(task.notify, &cursor);
      }
    }
    std::vector<const Cursor*> chain;
    while (std::ranges::find(chain, stuck) == chain.end()) {
      chain.push_back(stuck);
      const auto debtor = owed_by.find(lower(*stuck, stuck->next).notify);
      if (debtor == owed_by.end()) return place_of(*stuck) + " waits for a signal that never comes";
      stuck = debtor->second;
    }
    chain.erase(chain.begin(), std::ranges::find(chain, stuck));
    constexpr std::size_t most_shown = 4;
    std::string cycle = place_of(*stuck);
    for (std::size_t link = 1; link < std::min(chain.size(), most_shown); ++link) {
      cycle +=
          fmt::format("{} is held up by {}", link > 1 ? ", which" : "", place_of(*chain[link]));
    }
    if (chain.size() > most_shown) {
      return fmt::format("{}, and so on around a cycle of {} lanes", cycle, chain.size());
    }
    return cycle + ", which is held up by the first";
  }

  std::span<const TaskList> ranks_;
  const Lowering& lowering_;
  std::vector<Cursor> cursors_;
  // Both hold only the flags in play, and so stay in the cache.
  std::unordered_set<NotifyId> raised_;
  std::unordered_map<NotifyId, Cursor*> waiters_;
};

}  // namespace

void interleave(std::span<const TaskList> ranks, const Lowering& lowering,
                const std::function<void(Rank, std::uint32_t, const DeviceTask&)>& execute) {
  Interleaver(ranks, lowering).run(execute);
}

}  // namespace plait::verify
