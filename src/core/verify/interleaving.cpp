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

// The numbers of one lane's tasks, and how far it has run.
struct LaneCursor {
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
    std::deque<LaneCursor*> runnable;
    for (LaneCursor& cursor : cursors_) runnable.push_back(&cursor);
    for (; !runnable.empty(); runnable.pop_front()) {
      for (LaneCursor& cursor = *runnable.front(); !cursor.finished(); ++cursor.next) {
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
    const auto stuck = std::ranges::find_if_not(cursors_, &LaneCursor::finished);
    if (stuck != cursors_.end()) throw RuleViolation("deadlock: " + explain(&*stuck));
  }

 private:
  DeviceTask lower(const LaneCursor& cursor, std::size_t position) const {
    return lowering_(cursor.rank, ranks_[cursor.rank][cursor.numbers[position]]);
  }

  std::string place_of(const LaneCursor& cursor) const {
    const std::uint32_t number = cursor.numbers[cursor.next];
    return locate(cursor.rank, number, ranks_[cursor.rank][number]);
  }

  // Goes from a blocked lane to the lane that should signal it, and so on, until it finds a signal
  // that no task raises or a cycle of lanes.
  std::string explain(const LaneCursor* stuck) const {
    std::unordered_map<NotifyId, const LaneCursor*> signaller_of;
    for (const LaneCursor& cursor : cursors_) {
      for (std::size_t position = cursor.next; position < cursor.numbers.size(); ++position) {
        const DeviceTask task = lower(cursor, position);
        if (task.verb == Verb::signal) signaller_of.emplace(task.notify, &cursor);
      }
    }
    std::vector<const LaneCursor*> chain;
    while (std::ranges::find(chain, stuck) == chain.end()) {
      chain.push_back(stuck);
      const auto signaller = signaller_of.find(lower(*stuck, stuck->next).notify);
      if (signaller == signaller_of.end())
        return place_of(*stuck) + " waits for a signal that never comes";
      stuck = signaller->second;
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
  std::vector<LaneCursor> cursors_;
  // These hold only the flags that are raised or awaited now, so they stay small enough for the
  // cache.
  std::unordered_set<NotifyId> raised_;
  std::unordered_map<NotifyId, LaneCursor*> waiters_;
};

}  // namespace

void interleave(std::span<const TaskList> ranks, const Lowering& lowering,
                const std::function<void(Rank, std::uint32_t, const DeviceTask&)>& execute) {
  Interleaver(ranks, lowering).run(execute);
}

}  // namespace plait::verify
