#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "backend_sim/device/kernels/vector_reduce.hpp"
#include "core/base/enums.hpp"
#include "core/base/scalar_reduce.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// Elements are given by their bits, which on a little-endian host lie first in a word.
std::uint64_t reduce_bits(DataType type, ReduceOp reduction, std::uint64_t a, std::uint64_t b) {
  scalar_reduce(type, reduction, reinterpret_cast<std::byte*>(&a),
                reinterpret_cast<const std::byte*>(&b), size_of(type));
  return a;
}

TEST(ScalarReduce, GivesTheBitsThatIeee754AndWrappingDo) {
  using enum DataType;
  using enum ReduceOp;
  struct Case {
    const char* what;
    DataType type;
    ReduceOp reduction;
    std::uint64_t a, b, result;
  };
  for (const Case& test : std::vector<Case>{
           {"2048 + 1 ties down to even", fp16, sum, 0x6800, 0x3C00, 0x6800},
           {"2050 + 1 ties up to even", fp16, sum, 0x6801, 0x3C00, 0x6802},
           {"65504 + 16 overflows", fp16, sum, 0x7BFF, 0x4C00, 0x7C00},
           {"65504 + 8 does not", fp16, sum, 0x7BFF, 0x4800, 0x7BFF},
           {"subnormals add", fp16, sum, 0x03FF, 0x0001, 0x0400},
           {"half the least subnormal is 0", fp16, prod, 0x0001, 0x3800, 0x0000},
           {"1.5 of it ties to 2", fp16, prod, 0x0003, 0x3800, 0x0002},
           {"inf - inf", fp16, sum, 0x7C00, 0xFC00, 0x7E00},
           {"256 + 1 ties down to even", bf16, sum, 0x4380, 0x3F80, 0x4380},
           {"258 + 1 ties up to even", bf16, sum, 0x4381, 0x3F80, 0x4382},
           {"NaN wins", bf16, min, 0xFF80, 0xFFC1, 0x7FC0},
           {"+0 is above -0", fp32, max, 0x80000000, 0, 0},
           {"-0 is below +0", fp32, min, 0x80000000, 0, 0x80000000},
           {"2 * 3", fp64, prod, 0x4000000000000000, 0x4008000000000000, 0x4018000000000000},
           {"127 + 1 wraps", int8, sum, 0x7F, 1, 0x80},
           {"-1 is below 1", int16, max, 0xFFFF, 1, 1},
           {"65535 is above 1", uint16, max, 0xFFFF, 1, 0xFFFF},
           {"65535 squared wraps", uint16, prod, 0xFFFF, 0xFFFF, 1},
           {"-1 * -1", int64, prod, ~0ULL, ~0ULL, 1}}) {
    EXPECT_EQ(reduce_bits(test.type, test.reduction, test.a, test.b), test.result) << test.what;
    EXPECT_EQ(reduce_bits(test.type, test.reduction, test.b, test.a), test.result) << test.what;
  }
  EXPECT_THROW(reduce_bits(hif8, sum, 0, 0), Unsupported);
}

TEST(ScalarReduce, ConvertsEveryFiniteFp16AndRoundsEveryTieToEven) {
  for (std::uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    const int exponent = bits >> 10;
    const auto digits = static_cast<float>((bits & 0x3FF) + (exponent > 0 ? 1024 : 0));
    const float value = std::ldexp(digits, std::max(exponent, 1) - 25);
    ASSERT_EQ(fp16_to_float(bits), value);
    ASSERT_EQ(float_to_fp16(-value), bits | 0x8000);
    const float tie = (value + fp16_to_float(bits + 1)) / 2;
    ASSERT_EQ(float_to_fp16(tie), bits + (bits & 1));
    ASSERT_EQ(float_to_fp16(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(float_to_fp16(std::nextafter(tie, 1e9F)), bits + 1);
  }
}

/// Zeros, subnormals, the extremes, infinities and NaNs of each sign, whatever the exponent's
/// width.
std::vector<std::uint64_t> edge_bits(int width) {
  std::vector<std::uint64_t> edges;
  const std::uint64_t sign = std::uint64_t{1} << (width - 1);
  for (const int exponent_width : {5, 8, 11}) {
    const std::uint64_t least_normal = sign >> exponent_width;
    const std::uint64_t infinity = sign - least_normal;
    for (const std::uint64_t base : {std::uint64_t{0}, least_normal, sign / 2, infinity, sign}) {
      for (const std::uint64_t near : {base - 1, base, base + 1}) {
        edges.insert(edges.end(), {near, near ^ sign});
      }
    }
  }
  return edges;
}

TEST(VectorReduce, EqualsTheScalarReferenceBitForBit) {
  std::mt19937_64 random(1);
  for (const DataType type : all_data_types) {
    if (!is_reducible(type)) continue;
    const Bytes width = size_of(type);
    std::vector<std::byte> a;
    std::vector<std::byte> b;
    const auto add = [&](std::uint64_t x, std::uint64_t y) {
      a.resize(a.size() + width);
      b.resize(b.size() + width);
      std::memcpy(&a[a.size() - width], &x, width);
      std::memcpy(&b[b.size() - width], &y, width);
    };
    const std::vector<std::uint64_t> edges = edge_bits(static_cast<int>(8 * width));
    for (const std::uint64_t x : edges) {
      for (const std::uint64_t y : edges) add(x, y);
    }
    // Every 16-bit value meets a stranger, and a neighbour whose sum with it is often a tie.
    for (std::uint64_t x = 0; x < (width == 2 ? 0x10000 : 0x1000); ++x) {
      const std::uint64_t bits = width == 2 ? x : random();
      add(bits, random());
      add(bits, bits ^ (random() & 0x7FF));
    }
    for (const ReduceOp reduction : all_reductions) {
      std::vector<std::byte> expected = a;
      std::vector<std::byte> actual = a;
      // One element in, so that neither end falls on a vector's boundary.
      scalar_reduce(type, reduction, &expected[width], &b[width], a.size() - width);
      vector_reduce(type, reduction, &actual[width], &b[width], a.size() - width);
      EXPECT_EQ(std::memcmp(expected.data(), actual.data(), a.size()), 0)
          << name(reduction) << " of " << name(type);
    }
  }
}

TEST(VectorReduce, SumsEachElementOnceFromAnyStartForAnyLength) {
  const std::vector<std::int16_t> ones(600, 1);
  for (std::size_t start = 0; start < 32; ++start) {
    for (std::size_t count = 0; start + count < ones.size(); ++count) {
      std::vector<std::int16_t> expected = ones;
      std::fill_n(&expected[start], count, 2);
      std::vector<std::int16_t> actual = ones;
      vector_reduce(DataType::int16, ReduceOp::sum, reinterpret_cast<std::byte*>(&actual[start]),
                    reinterpret_cast<const std::byte*>(ones.data()), count * sizeof(std::int16_t));
      ASSERT_EQ(actual, expected) << count << " from " << start;
    }
  }
}

}  // namespace
}  // namespace plait::sim
