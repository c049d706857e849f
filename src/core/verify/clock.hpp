// Vector clocks for thousands of queues.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace plait::verify {

/// The stretch of one queue between two of its signals. Ticks start at 1.
struct Epoch {
  std::uint32_t slot = 0;
  std::int32_t tick = 0;
};

/// The latest epoch of every queue that happens before the present of one. Clocks share the pages
/// on which they agree, so copying one is cheap, and so is joining two that differ little.
class Clock {
 public:
  explicit Clock(std::uint32_t slot) : now_{slot, 1} {}

  Epoch now() const { return now_; }
  bool knows(Epoch epoch) const;
  /// Starts a new epoch, which those who hold a copy of this clock do not know.
  void advance() { ++now_.tick; }
  /// Goes on in another slot, as when the ticks run out.
  void move_to(std::uint32_t slot);
  void join(const Clock& other);

 private:
  struct Page;
  void learn(Epoch epoch);

  Epoch now_;
  std::vector<std::shared_ptr<Page>> pages_;
};

}  // namespace plait::verify
