// Hashes of integers, and of sequences of them.
#pragma once

#include <cstdint>

namespace plait::sim {

/// Spreads every bit of `value` over the result: the finaliser of SplitMix64.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

/// Extends the hash of a sequence by one more value.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return scramble(hash * 0x9E3779B97F4A7C15 + value + 1);
}

}  // namespace plait::sim
