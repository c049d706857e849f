// Vector clocks for thousands of queues.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace plait::verify {

/// A point in the history of one queue. `slot` is the queue's index in all clocks. `tick` starts at
/// 1 and grows with each signal that the queue raises, so all tasks between two signals share it.
struct Timestamp {
  std::uint32_t slot = 0;
  std::int32_t tick = 0;
};

/// What one queue knows of the others: for each, its latest timestamp that happens before this
/// queue's next task. The ticks are stored in pages, and clocks share the pages on which they
/// agree. So copying a clock is cheap, and so is joining two that differ little.
class VectorClock {
 public:
  explicit VectorClock(std::uint32_t slot) : now_{slot, 1} {}

  Timestamp now() const { return now_; }
  /// Whether the tasks with that timestamp happen before this queue's next task.
  bool knows(Timestamp stamp) const;
  /// Moves to the next tick, so that earlier copies of this clock do not cover the tasks that
  /// follow.
  void advance() { ++now_.tick; }
  /// Continues at tick 1 of an unused slot, for when the tick is about to overflow.
  void move_to(std::uint32_t slot);
  /// Learns all that `other` knows, as a wait does from the signal that ends it.
  void join(const VectorClock& other);

 private:
  struct Page;
  void learn(Timestamp stamp);

  Timestamp now_;
  std::vector<std::shared_ptr<Page>> pages_;
};

}  // namespace plait::verify
