// When transfers that share a wire end, as the planner's cost model takes it.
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

  /// The transfer moves at most `limit`, and each of its bytes passes `passes` times.
  void start(Seconds now, std::uint32_t transfer, double bytes, BytesPerSecond limit, int passes);
  /// When the next transfer ends, unless another starts before. It is infinite if there is none.
  Seconds next_end() const { return next_end_; }
  /// Goes on to `next_end`, and returns the transfer that ends then.
  std::uint32_t end_next();

 private:
  using Entry = std::pair<double, std::uint32_t>;
  /// Transfers of equal limit and passes, which always move at one rate.
  struct Class {
    BytesPerSecond limit;
    int passes;
    BytesPerSecond rate = 0;
    /// What a member would have moved if it had always been one.
    double moved = 0;
    /// By the value of `moved` at which they end.
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> members{};
  };

  void advance_to(Seconds now);
  void share();

  BytesPerSecond bandwidth_;
  Seconds updated_ = 0;
  Seconds next_end_ = std::numeric_limits<Seconds>::infinity();
  std::size_t next_class_ = 0;
  /// By their limits, from the lowest.
  std::vector<Class> classes_;
};

}  // namespace plait
