#include "core/verify/reference.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/enums.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

using Data = std::vector<std::byte>;
using Number = long double;
using Numbers = std::vector<Number>;

Data input_of(const Reference& reference, Rank rank) {
  Data data(reference.sizes(rank).input);
  reference.fill(rank, data, {});
  return data;
}

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

Number half_float(std::uint16_t bits, int fraction_bits) {
  const int exponent = (bits & 0x7FFF) >> fraction_bits;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int fraction =
      (bits & ((1 << fraction_bits) - 1)) | (exponent > 0 ? 1 << fraction_bits : 0);
  return std::ldexp(bits >= 0x8000 ? -fraction : fraction, exponent - bias - fraction_bits);
}

// An element's value, and the magnitude up to which its type holds every whole number.
std::pair<Number, Number> decode(DataType type, const std::byte* bytes) {
  switch (type) {
    case DataType::int8: return {load<std::int8_t>(bytes), INT8_MAX};
    case DataType::int16: return {load<std::int16_t>(bytes), INT16_MAX};
    case DataType::int32: return {load<std::int32_t>(bytes), INT32_MAX};
    case DataType::int64: return {load<std::int64_t>(bytes), INT64_MAX};
    case DataType::uint8: return {load<std::uint8_t>(bytes), UINT8_MAX};
    case DataType::uint16: return {load<std::uint16_t>(bytes), UINT16_MAX};
    case DataType::uint32: return {load<std::uint32_t>(bytes), UINT32_MAX};
    case DataType::uint64: return {load<std::uint64_t>(bytes), UINT64_MAX};
    case DataType::fp16: return {half_float(load<std::uint16_t>(bytes), 10), 2048};
    case DataType::bf16: return {half_float(load<std::uint16_t>(bytes), 7), 256};
    case DataType::fp32: return {load<float>(bytes), 0x1p24};
    default: return {load<double>(bytes), 0x1p53};
  }
}

Numbers numbers_of(DataType type, const Data& data) {
  Numbers numbers;
  const Bytes size = size_of(type);
  for (Bytes at = 0; at < data.size(); at += size) numbers.push_back(decode(type, &data[at]).first);
  return numbers;
}

Number fold(ReduceOp reduction, Number a, Number b) {
  if (reduction == ReduceOp::sum) return a + b;
  if (reduction == ReduceOp::prod) return a * b;
  return reduction == ReduceOp::max ? std::max(a, b) : std::min(a, b);
}

Numbers fold_all(ReduceOp reduction, const std::vector<Numbers>& inputs) {
  Numbers result = inputs.back();
  for (std::size_t rank = 0; rank + 1 < inputs.size(); ++rank) {
    for (std::size_t at = 0; at < result.size(); ++at) {
      result[at] = fold(reduction, result[at], inputs[rank][at]);
    }
  }
  return result;
}

void check_reduction(DataType type, ReduceOp reduction, int ranks, Count count) {
  const Reference reference({Op::allreduce, count, type, reduction}, ranks);
  const Numbers expected = numbers_of(type, reference.expected(ranks - 1));
  std::vector<Numbers> inputs(ranks);
  for (Rank rank = 0; rank < ranks; ++rank)
    inputs[rank] = numbers_of(type, input_of(reference, rank));
  EXPECT_EQ(fold_all(reduction, inputs), expected);

  // No partial result, in any order, is larger than the reduction of the magnitudes.
  std::vector<Numbers> magnitudes = inputs;
  for (Numbers& numbers : magnitudes) {
    for (Number& number : numbers) number = std::abs(number);
  }
  EXPECT_LE(std::ranges::max(fold_all(reduction, magnitudes)), decode(type, Data(8).data()).second);

  if (count < static_cast<Count>(ranks)) return;
  for (Rank rank = 0; rank < ranks; ++rank) {
    std::vector<Numbers> wrong = inputs;
    std::ranges::rotate(wrong[rank], wrong[rank].begin() + 1);
    EXPECT_NE(fold_all(reduction, wrong), expected) << "shifted " << rank;
    wrong.erase(wrong.begin() + rank);
    EXPECT_NE(fold_all(reduction, wrong), expected) << "missing " << rank;
    if (reduction == ReduceOp::max || reduction == ReduceOp::min) continue;
    wrong.insert(wrong.end(), 2, inputs[rank]);
    EXPECT_NE(fold_all(reduction, wrong), expected) << "doubled " << rank;
  }
}

TEST(Reference, ReducesExactlyInAnyOrderAndShowsEveryRank) {
  for (const DataType type : all_data_types) {
    for (const ReduceOp reduction : all_reductions) {
      if (!is_reducible(type)) continue;
      SCOPED_TRACE(testing::Message() << name(reduction) << " of " << name(type));
      check_reduction(type, reduction, 11, 22);
      check_reduction(type, reduction, 2000, 2);
    }
  }
  check_reduction(DataType::int8, ReduceOp::sum, 50, 50);
}

TEST(Reference, PutsEachBlockWhereItsOperatorSays) {
  const auto cut = [](const Data& data, std::ptrdiff_t begin, std::ptrdiff_t end) {
    return Data(data.begin() + begin, data.begin() + end);
  };
  const Reference alltoallv({.op = Op::alltoallv, .type = DataType::int8, .counts = {3, 9, 0, 13}},
                            2);
  EXPECT_EQ(cut(alltoallv.expected(1), 0, 9), cut(input_of(alltoallv, 0), 3, 12));
  EXPECT_EQ(cut(alltoallv.expected(1), 9, 22), input_of(alltoallv, 1));

  const Reference scatter({.op = Op::scatter, .count = 3, .root = 2}, 3);
  EXPECT_EQ(scatter.expected(1), cut(input_of(scatter, 2), 12, 24));

  const Reference halves({Op::reduce_scatter, 3}, 2);
  EXPECT_EQ(halves.expected(1), cut(Reference({Op::allreduce, 6}, 2).expected(0), 12, 24));

  const Reference broadcast({.op = Op::broadcast, .count = 3, .root = 1}, 2);
  Data buffer(12);
  broadcast.fill(0, {}, buffer);
  EXPECT_TRUE(broadcast.mismatch(0, buffer));
  broadcast.fill(1, {}, buffer);
  EXPECT_FALSE(broadcast.mismatch(0, buffer));
}

TEST(Reference, NamesTheFirstWrongElement) {
  const Reference reference({Op::allgather, 4, DataType::int16}, 2);
  Data data = reference.expected(1);
  data[10] = data[11] = std::byte{};
  EXPECT_THAT(*reference.mismatch(1, data),
              testing::StartsWith("element 5 of rank 1's int16 output is 0x0000, not 0x"));
  EXPECT_TRUE(
      reference.mismatch(1, Reference({Op::allgather, 4, DataType::int16}, 2, 1).expected(1)));
  EXPECT_THROW(Reference({Op::allreduce, 4, DataType::hif8}, 2), InputError);
}

}  // namespace
}  // namespace plait::verify
