#include "core/base/scalar_reduce.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "plait/error.hpp"

namespace plait {
namespace {

template <class Float>
Float combine_floats(ReduceOp reduction, Float a, Float b) {
  constexpr Float nan = std::numeric_limits<Float>::quiet_NaN();
  if (reduction == ReduceOp::sum || reduction == ReduceOp::prod) {
    const Float result = reduction == ReduceOp::sum ? a + b : a * b;
    return std::isnan(result) ? nan : result;
  }
  if (std::isnan(a) || std::isnan(b)) return nan;
  const bool a_is_less = a == b ? std::signbit(a) : a < b;
  return a_is_less == (reduction == ReduceOp::min) ? a : b;
}

template <class Integer>
Integer combine_integers(ReduceOp reduction, Integer a, Integer b) {
  // Unsigned arithmetic wraps, and its low bits are those of the signed result.
  using Unsigned = std::make_unsigned_t<Integer>;
  const std::uint64_t x = static_cast<Unsigned>(a);
  const std::uint64_t y = static_cast<Unsigned>(b);
  if (reduction == ReduceOp::sum) return static_cast<Integer>(x + y);
  if (reduction == ReduceOp::prod) return static_cast<Integer>(x * y);
  return reduction == ReduceOp::max ? std::max(a, b) : std::min(a, b);
}

// fp16 and bf16 are computed in float and then rounded again. A float has more than twice their
// significant bits, so the two roundings give the same result as a single one.
std::uint16_t combine_fp16(ReduceOp reduction, std::uint16_t a, std::uint16_t b) {
  return float_to_fp16(combine_floats(reduction, fp16_to_float(a), fp16_to_float(b)));
}

std::uint16_t combine_bf16(ReduceOp reduction, std::uint16_t a, std::uint16_t b) {
  return float_to_bf16(combine_floats(reduction, bf16_to_float(a), bf16_to_float(b)));
}

template <class T, T (*combine)(ReduceOp, T, T) = combine_integers<T>>
void combine_all(ReduceOp reduction, std::byte* to, const std::byte* from, Bytes bytes) {
  for (Bytes at = 0; at + sizeof(T) <= bytes; at += sizeof(T)) {
    T a;
    T b;
    std::memcpy(&a, to + at, sizeof(T));
    std::memcpy(&b, from + at, sizeof(T));
    a = combine(reduction, a, b);
    std::memcpy(to + at, &a, sizeof(T));
  }
}

auto scalar_kernel(DataType type) -> void (*)(ReduceOp, std::byte*, const std::byte*, Bytes) {
  switch (type) {
    case DataType::int8: return combine_all<std::int8_t>;
    case DataType::int16: return combine_all<std::int16_t>;
    case DataType::int32: return combine_all<std::int32_t>;
    case DataType::int64: return combine_all<std::int64_t>;
    case DataType::uint8: return combine_all<std::uint8_t>;
    case DataType::uint16: return combine_all<std::uint16_t>;
    case DataType::uint32: return combine_all<std::uint32_t>;
    case DataType::uint64: return combine_all<std::uint64_t>;
    case DataType::fp16: return combine_all<std::uint16_t, combine_fp16>;
    case DataType::bf16: return combine_all<std::uint16_t, combine_bf16>;
    case DataType::fp32: return combine_all<float, combine_floats<float>>;
    case DataType::fp64: return combine_all<double, combine_floats<double>>;
    default: throw Unsupported(fmt::format("{} can be moved, but not reduced", name(type)));
  }
}

/// Drops the low `bits` bits, rounding to nearest even.
std::uint32_t shift_rounding(std::uint32_t value, int bits) {
  return (value + (1U << (bits - 1)) - 1 + ((value >> bits) & 1)) >> bits;
}

template <float (*widen)(std::uint16_t), std::uint16_t (*narrow)(float)>
void sum_rows(std::span<std::uint16_t> rows, std::size_t width) {
  // The sums of so many columns stay in the cache while the rows pass.
  std::array<float, 1024> sums{};
  for (std::size_t first = 0; first < width; first += sums.size()) {
    const std::size_t count = std::min(sums.size(), width - first);
    for (std::size_t at = 0; at < count; ++at) sums[at] = widen(rows[first + at]);
    for (std::size_t start = first + width; start < rows.size(); start += width) {
      for (std::size_t at = 0; at < count; ++at) sums[at] += widen(rows[start + at]);
    }
    for (std::size_t at = 0; at < count; ++at) rows[first + at] = narrow(sums[at]);
  }
}

}  // namespace

void sum_rows_in_fp32(DataType type, std::span<std::uint16_t> rows, std::size_t width) {
  if (type == DataType::bf16) return sum_rows<bf16_to_float, float_to_bf16>(rows, width);
  sum_rows<fp16_to_float, float_to_fp16>(rows, width);
}

void scalar_reduce(DataType type, ReduceOp reduction, std::byte* to, const std::byte* from,
                   Bytes bytes) {
  scalar_kernel(type)(reduction, to, from, bytes);
}

float fp16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = bits & 0x7FFFU;
  if (magnitude < 0x0400) {
    const float subnormal = static_cast<float>(magnitude) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }
  const std::uint32_t added_exponent = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
  return std::bit_cast<float>(sign | ((magnitude << 13) + (added_exponent << 23)));
}

float bf16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::uint16_t float_to_fp16(float value) {
  if (std::isnan(value)) return 0x7E00;
  const std::uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  const auto magnitude = std::bit_cast<std::uint32_t>(std::fabs(value));
  const int exponent = static_cast<int>(magnitude >> 23) - 127;
  if (exponent > 15) return sign | 0x7C00;
  if (exponent >= -14) return sign | shift_rounding(magnitude - ((127U - 15) << 23), 13);
  if (exponent < -25) return sign;
  return sign | shift_rounding((magnitude & 0x7FFFFF) | 0x800000, -exponent - 1);
}

std::uint16_t float_to_bf16(float value) {
  if (std::isnan(value)) return 0x7FC0;
  return shift_rounding(std::bit_cast<std::uint32_t>(value), 16);
}

}  // namespace plait
