// What a reduction means, bit for bit. Every faster kernel is tested against this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plait/types.hpp"

namespace plait {

/// to[i] = op(to[i], from[i]) over `bytes` bytes, at any alignment. The two are the same range or
/// do not overlap. Throws Unsupported for a type that is not reducible.
///
/// Every operator is commutative down to the bits. Integers wrap. Floats round to nearest even and
/// keep subnormals; any NaN result is the positive quiet NaN; max and min propagate NaN and order
/// -0 below +0.
void scalar_reduce(DataType type, ReduceOp reduction, std::byte* to, const std::byte* from,
                   Bytes bytes);

/// Replaces the first of the rows, which have `width` elements of fp16 or bf16, by the sum of all.
/// It adds them in order in fp32, and rounds to the type once.
void sum_rows_in_fp32(DataType type, std::span<std::uint16_t> rows, std::size_t width);

float fp16_to_float(std::uint16_t bits);
float bf16_to_float(std::uint16_t bits);
/// These round to nearest even.
std::uint16_t float_to_fp16(float value);
std::uint16_t float_to_bf16(float value);

}  // namespace plait
