// Whole numbers whose reduction is exact in any order, however narrow the type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plait/types.hpp"

namespace plait::verify {

/// A narrow type cannot hold the sum or product of many ranks exactly. So in each element only a
/// *window* of consecutive ranks contributes, as many as the type has room for. The others supply a
/// neutral number: 0 for a sum, 1 for a product, and a losing value for max and min. The window
/// moves on by its width from one element to the next, so that every rank gets its turn.
class ExactNumbers {
 public:
  /// The type must be reducible.
  ExactNumbers(DataType type, ReduceOp reduction, int ranks, std::uint64_t seed);

  /// Writes one rank's input, or the reduction of all inputs, in whole elements from element 0 on.
  void write_inputs(Rank rank, std::span<std::byte> to) const;
  void write_results(std::span<std::byte> to) const;

 private:
  Rank window_start(Count element) const;
  std::int64_t contribution(Rank rank, Count element) const;
  std::int64_t neutral(Rank rank, Count element) const;
  std::uint64_t random(Rank rank, Count element) const;
  void store(std::int64_t number, std::byte* to) const;

  DataType type_;
  ReduceOp reduction_;
  Bytes size_;
  int ranks_;
  std::uint64_t seed_;
  /// The type holds every whole number from `least_` to `most_`.
  std::int64_t most_;
  std::int64_t least_;
  int window_ = 1;
};

}  // namespace plait::verify
