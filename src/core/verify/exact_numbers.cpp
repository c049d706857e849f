#include "core/verify/exact_numbers.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/base/hash.hpp"

namespace plait::verify {
namespace {

static_assert(std::endian::native == std::endian::little, "as every Ascend host is");

bool is_unsigned(DataType type) {
  return type == DataType::uint8 || type == DataType::uint16 || type == DataType::uint32 ||
         type == DataType::uint64;
}

int exact_bits(DataType type) {
  switch (type) {
    case DataType::bf16: return 8;
    case DataType::fp16: return 11;
    case DataType::fp32: return 24;
    case DataType::fp64: return 53;
    default: return std::min(62, static_cast<int>(size_of(type)) * 8 - (is_unsigned(type) ? 0 : 1));
  }
}

// Encodes a whole number as an IEEE-style float with fields of these widths. It must fit exactly.
std::uint64_t float_bits(std::int64_t number, int exponent_bits, int fraction_bits) {
  if (number == 0) return 0;
  const auto magnitude = static_cast<std::uint64_t>(number < 0 ? -number : number);
  const int power = 63 - std::countl_zero(magnitude);
  const std::uint64_t fraction = (magnitude - (std::uint64_t{1} << power))
                                 << (fraction_bits - power);
  const std::uint64_t exponent = power + (1 << (exponent_bits - 1)) - 1;
  const std::uint64_t sign = number < 0 ? 1 : 0;
  return (sign << exponent_bits | exponent) << fraction_bits | fraction;
}

// Scales random bits to a number from `low` to `high`.
std::int64_t between(std::int64_t low, std::int64_t high, std::uint64_t bits) {
  const auto choices = static_cast<std::uint64_t>(high - low) + 1;
  return low + static_cast<std::int64_t>(static_cast<__uint128_t>(bits) * choices >> 64);
}

}  // namespace

ExactNumbers::ExactNumbers(DataType type, ReduceOp reduction, int ranks, std::uint64_t seed)
    : type_(type),
      reduction_(reduction),
      size_(size_of(type)),
      ranks_(ranks),
      seed_(splitmix64(seed)),
      most_((std::int64_t{1} << exact_bits(type)) - 1),
      least_(is_unsigned(type) ? 0 : -most_) {
  // The window is as wide as it can be while each term of a sum may still be as large as 3, and
  // each factor of a product may be 2 or 3. For max and min, one rank has the winning value.
  std::int64_t room = reduction == ReduceOp::sum ? most_ / 3 : 1;
  if (reduction == ReduceOp::prod) {
    for (std::int64_t left = most_ / 3; left >= 3; left /= 3) ++room;
  }
  window_ = static_cast<int>(std::min<std::int64_t>(room, ranks));
}

void ExactNumbers::write_inputs(Rank rank, std::span<std::byte> to) const {
  for (Count element = 0; element < to.size() / size_; ++element) {
    const int place = rank - window_start(element);
    const bool in_window = (place < 0 ? place + ranks_ : place) < window_;
    store(in_window ? contribution(rank, element) : neutral(rank, element), &to[element * size_]);
  }
}

void ExactNumbers::write_results(std::span<std::byte> to) const {
  for (Count element = 0; element < to.size() / size_; ++element) {
    Rank rank = window_start(element);
    std::int64_t result = contribution(rank, element);
    for (int others = window_ - 1; others > 0; --others) {
      if (++rank == ranks_) rank = 0;
      const std::int64_t number = contribution(rank, element);
      result = reduction_ == ReduceOp::sum ? result + number : result * number;
    }
    store(result, &to[element * size_]);
  }
}

Rank ExactNumbers::window_start(Count element) const {
  return window_ == ranks_ ? 0 : static_cast<Rank>(element * window_ % ranks_);
}

std::int64_t ExactNumbers::contribution(Rank rank, Count element) const {
  const std::uint64_t bits = random(rank, element);
  const std::int64_t sign = least_ < 0 && bits % 2 == 1 ? -1 : 1;
  if (reduction_ == ReduceOp::sum) return sign * between(1, most_ / window_, bits);
  if (reduction_ == ReduceOp::prod) return sign * between(2, 3, bits);
  return between(least_ + 1, most_ - 1, bits);
}

std::int64_t ExactNumbers::neutral(Rank rank, Count element) const {
  if (reduction_ == ReduceOp::sum) return 0;
  if (reduction_ == ReduceOp::prod) return 1;
  const std::int64_t winner = contribution(window_start(element), element);
  const std::uint64_t bits = random(rank, element);
  return reduction_ == ReduceOp::max ? between(least_, winner - 1, bits)
                                     : between(winner + 1, most_, bits);
}

std::uint64_t ExactNumbers::random(Rank rank, Count element) const {
  return splitmix64(seed_ + element * ranks_ + rank);
}

void ExactNumbers::store(std::int64_t number, std::byte* to) const {
  auto bits = static_cast<std::uint64_t>(number);
  if (type_ == DataType::fp16) bits = float_bits(number, 5, 10);
  if (type_ == DataType::bf16) bits = float_bits(number, 8, 7);
  if (type_ == DataType::fp32) bits = float_bits(number, 8, 23);
  if (type_ == DataType::fp64) bits = float_bits(number, 11, 52);
  std::memcpy(to, &bits, size_);
}

}  // namespace plait::verify
