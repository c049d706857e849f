// Whole numbers whose reduction is exact in any order, however narrow the type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plait/types.hpp"

namespace plait::verify {

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr std::uint64_t scramble(std::uint64_t value) {
  value += 0x9E3779B97F4A7C15;
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

/// In each element a window of ranks counts, as many as the type has room for, and the others give
/// a number that changes nothing. The window moves on by its width from one element to the next.
class ExactNumbers {
 public:
  /// The type must be reducible.
  ExactNumbers(DataType type, ReduceOp reduction, int ranks, std::uint64_t seed);

  /// Both fill whole elements, from element 0 on.
  void write_inputs(Rank rank, std::span<std::byte> to) const;
  void write_results(std::span<std::byte> to) const;

 private:
  Rank window_start(Count element) const;
  std::int64_t counting(Rank rank, Count element) const;
  std::int64_t idle(Rank rank, Count element) const;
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
