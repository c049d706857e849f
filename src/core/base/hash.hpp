// Hashing and repeatable pseudo-random numbers, both from SplitMix64 (Steele, Lea and Flood, 2014).
// Routes under ECMP depend on these exact values, so a change here changes predicted times.
#pragma once

#include <cstdint>

namespace plait {

/// The generator's increment: 2^64 divided by the golden ratio.
inline constexpr std::uint64_t golden_gamma = 0x9E3779B97F4A7C15;

/// Spreads every bit of `value` over the result. This is the generator's finaliser, and maps 0 to
/// 0.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
  return value ^ (value >> 31U);
}

/// The number that a generator with this seed gives after `skipped` earlier ones.
constexpr std::uint64_t splitmix64(std::uint64_t seed, std::uint64_t skipped = 0) {
  return scramble(seed + golden_gamma * (skipped + 1));
}

/// Extends the hash of a sequence by one value.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return scramble(hash * golden_gamma + value + 1);
}

}  // namespace plait
