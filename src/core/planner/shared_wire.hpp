// How the planner's all-ranks model shares one wire among transfers.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

#include "plait/types.hpp"

namespace plait {

/// One wire or memory, whose transfers share it max-min fairly. It knows nothing of the other wires
/// that they cross, so a start or an end on one wire changes nothing on another.
class SharedWire {
 public:
  explicit SharedWire(BytesPerSecond bandwidth) : bandwidth_(bandwidth) {}

  /// Starts a transfer, whose rate never exceeds `limit`. Each of its bytes loads the wire `passes`
  /// times, as a reduction both reads and writes a memory.
  void start(Seconds now, std::uint32_t transfer, double bytes, BytesPerSecond limit, int passes);
  /// When the next transfer ends, unless another starts before. It is infinite if there is none.
  Seconds next_end() const { return next_end_; }
  /// Advances the time to `next_end`, and returns the transfer that ends then.
  std::uint32_t end_next();

 private:
  /// The value of RateClass::moved at which a transfer ends, and the transfer.
  using Finish = std::pair<double, std::uint32_t>;
  /// Transfers of equal limit and passes. They always have equal rates, so one counter tracks the
  /// progress of them all.
  struct RateClass {
    BytesPerSecond limit;
    int passes;
    BytesPerSecond rate = 0;
    /// The bytes that a transfer would have moved if it had been in this class from the beginning.
    double moved = 0;
    /// The transfer that ends first is on top.
    std::priority_queue<Finish, std::vector<Finish>, std::greater<>> members{};
  };

  void advance_to(Seconds now);
  void share();

  BytesPerSecond bandwidth_;
  Seconds updated_ = 0;
  Seconds next_end_ = std::numeric_limits<Seconds>::infinity();
  std::size_t next_class_ = 0;
  /// Sorted by limit, from the lowest.
  std::vector<RateClass> classes_;
};

}  // namespace plait
