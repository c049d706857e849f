#include "backend_sim/device/kernels/vector_reduce.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "core/base/scalar_reduce.hpp"

// Older x86 targets have no fp16 conversion that rounds to nearest even, and each target costs
// seconds to compile. Where none is left, Highway's portable one hands over to scalar_reduce.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend_sim/device/kernels/vector_reduce.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::sim::HWY_NAMESPACE {

constexpr Bytes cache_line = 64;

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SSE2

Bytes reduce_whole_vectors(DataType /*type*/, ReduceOp /*reduction*/, std::byte* /*to*/,
                           const std::byte* /*from*/, Bytes /*bytes*/) {
  return 0;
}

#else

namespace hn = hwy::HWY_NAMESPACE;

/// The processor's own prefetcher stops at the end of each page.
constexpr Bytes prefetch_distance = 1024;
/// Parts of a buffer that are reduced side by side, to keep more loads from memory in flight.
constexpr Bytes streams = 7;

/// The second-level cache can wait for more lines at once than the first, which hwy::Prefetch
/// fills.
HWY_INLINE void prefetch(const std::byte* line) {
  __builtin_prefetch(line, /*rw=*/0, /*locality=*/2);
}

/// How elements of a type get into vector lanes and back.
template <class T>
struct Plain {
  using Stored = T;
  using Tag = hn::ScalableTag<T>;

  static HWY_INLINE auto load(const T* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void store(hn::Vec<Tag> value, T* to) { hn::StoreU(value, Tag(), to); }
};

struct Fp16 {
  using Stored = hwy::float16_t;
  using Tag = hn::ScalableTag<float>;
  using Narrow = hn::Rebind<Stored, Tag>;

  static HWY_INLINE auto load(const Stored* from) {
    return hn::PromoteTo(Tag(), hn::LoadU(Narrow(), from));
  }
  static HWY_INLINE void store(hn::Vec<Tag> value, Stored* to) {
    hn::StoreU(hn::DemoteTo(Narrow(), value), Narrow(), to);
  }
};

template <ReduceOp op, class Tag, class Vector>
HWY_INLINE Vector combine(Tag tag, Vector a, Vector b) {
  using T = hn::TFromD<Tag>;
  if constexpr (hwy::IsFloat<T>()) {
    const Vector nan = hn::Set(tag, std::numeric_limits<T>::quiet_NaN());
    if constexpr (op == ReduceOp::sum || op == ReduceOp::prod) {
      const Vector result = op == ReduceOp::sum ? hn::Add(a, b) : hn::Mul(a, b);
      return hn::IfThenElse(hn::IsNaN(result), nan, result);
    } else {
      // Equal values differ at most in the sign of a zero.
      const Vector tie = op == ReduceOp::max ? hn::And(a, b) : hn::Or(a, b);
      const Vector winner = op == ReduceOp::max ? hn::Max(a, b) : hn::Min(a, b);
      return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), nan,
                            hn::IfThenElse(hn::Eq(a, b), tie, winner));
    }
  } else if constexpr (op == ReduceOp::sum) {
    return hn::Add(a, b);
  } else if constexpr (op == ReduceOp::prod) {
    return hn::Mul(a, b);
  } else {
    return op == ReduceOp::max ? hn::Max(a, b) : hn::Min(a, b);
  }
}

/// Takes bf16 in pairs. Either half of a pair is a float after one shift or mask.
struct Bf16Pairs : Plain<std::uint32_t> {
  template <ReduceOp op>
  static HWY_INLINE hn::Vec<Tag> combine_pairs(hn::Vec<Tag> a, hn::Vec<Tag> b) {
    const auto high = hn::Set(Tag(), 0xFFFF0000U);
    const auto lows = combine_rounded<op>(hn::ShiftLeft<16>(a), hn::ShiftLeft<16>(b));
    const auto highs = combine_rounded<op>(hn::And(a, high), hn::And(b, high));
    return hn::Or(hn::ShiftRight<16>(lows), hn::And(highs, high));
  }

  /// The high half of the result is rounded to nearest even.
  template <ReduceOp op>
  static HWY_INLINE hn::Vec<Tag> combine_rounded(hn::Vec<Tag> a, hn::Vec<Tag> b) {
    const hn::ScalableTag<float> floats;
    const auto bits =
        hn::BitCast(Tag(), combine<op>(floats, hn::BitCast(floats, a), hn::BitCast(floats, b)));
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(Tag(), 1U));
    return hn::Add(bits, hn::Add(odd, hn::Set(Tag(), 0x7FFFU)));
  }
};

template <class Format, ReduceOp op>
HWY_INLINE void reduce_vector(std::byte* to, const std::byte* from) {
  using Stored = typename Format::Stored;
  auto* target = reinterpret_cast<Stored*>(to);
  const auto a = Format::load(target);
  const auto b = Format::load(reinterpret_cast<const Stored*>(from));
  if constexpr (hwy::IsSame<Format, Bf16Pairs>()) {
    Format::store(Format::template combine_pairs<op>(a, b), target);
  } else {
    Format::store(combine<op>(typename Format::Tag(), a, b), target);
  }
}

template <class Format, ReduceOp op>
Bytes reduce_as(std::byte* to, const std::byte* from, Bytes bytes) {
  const Bytes vector = hn::Lanes(typename Format::Tag()) * sizeof(typename Format::Stored);
  const Bytes line = HWY_MAX(vector, cache_line);
  const auto reduce_line = [&](Bytes start) HWY_ATTR {
    if (start + prefetch_distance < bytes) {
      prefetch(to + start + prefetch_distance);
      prefetch(from + start + prefetch_distance);
    }
    HWY_UNROLL(4)
    for (Bytes at = 0; at < line; at += vector) {
      reduce_vector<Format, op>(to + start + at, from + start + at);
    }
  };
  const Bytes part = bytes / line / streams * line;
  for (Bytes done = 0; done < part; done += line) {
    for (Bytes stream = 0; stream < streams; ++stream) reduce_line(stream * part + done);
  }
  Bytes done = streams * part;
  for (; done + line <= bytes; done += line) reduce_line(done);
  return done;
}

template <class Format>
Bytes reduce_format(ReduceOp reduction, std::byte* to, const std::byte* from, Bytes bytes) {
  using T = hn::TFromD<typename Format::Tag>;
  switch (reduction) {
    case ReduceOp::sum: return reduce_as<Format, ReduceOp::sum>(to, from, bytes);
    case ReduceOp::max: return reduce_as<Format, ReduceOp::max>(to, from, bytes);
    case ReduceOp::min: return reduce_as<Format, ReduceOp::min>(to, from, bytes);
    case ReduceOp::prod:
      // Highway multiplies no other integers.
      if constexpr (hwy::IsFloat<T>() || sizeof(T) == 2 || sizeof(T) == 4) {
        return reduce_as<Format, ReduceOp::prod>(to, from, bytes);
      }
  }
  return 0;
}

/// Returns how many bytes it has done.
Bytes reduce_whole_vectors(DataType type, ReduceOp reduction, std::byte* to, const std::byte* from,
                           Bytes bytes) {
  switch (type) {
    case DataType::int8: return reduce_format<Plain<std::int8_t> >(reduction, to, from, bytes);
    case DataType::int16: return reduce_format<Plain<std::int16_t> >(reduction, to, from, bytes);
    case DataType::int32: return reduce_format<Plain<std::int32_t> >(reduction, to, from, bytes);
    case DataType::int64: return reduce_format<Plain<std::int64_t> >(reduction, to, from, bytes);
    case DataType::uint8: return reduce_format<Plain<std::uint8_t> >(reduction, to, from, bytes);
    case DataType::uint16: return reduce_format<Plain<std::uint16_t> >(reduction, to, from, bytes);
    case DataType::uint32: return reduce_format<Plain<std::uint32_t> >(reduction, to, from, bytes);
    case DataType::uint64: return reduce_format<Plain<std::uint64_t> >(reduction, to, from, bytes);
    case DataType::fp16: return reduce_format<Fp16>(reduction, to, from, bytes);
    case DataType::bf16: return reduce_format<Bf16Pairs>(reduction, to, from, bytes);
    case DataType::fp32: return reduce_format<Plain<float> >(reduction, to, from, bytes);
    case DataType::fp64: return reduce_format<Plain<double> >(reduction, to, from, bytes);
    default: return 0;
  }
}

#endif

}  // namespace plait::sim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::sim {

HWY_EXPORT(reduce_whole_vectors);

void vector_reduce(DataType type, ReduceOp reduction, std::byte* to, const std::byte* from,
                   Bytes bytes) {
  const auto address = reinterpret_cast<std::uintptr_t>(to);
  Bytes done = 0;
  if ((address | reinterpret_cast<std::uintptr_t>(from)) % size_of(type) == 0) {
    // Vectors start at a cache line, because one that straddles two is slower.
    done = std::min<Bytes>(bytes, -address % HWY_NAMESPACE::cache_line);
    scalar_reduce(type, reduction, to, from, done);
    done += HWY_DYNAMIC_DISPATCH(reduce_whole_vectors)(type, reduction, to + done, from + done,
                                                       bytes - done);
  }
  scalar_reduce(type, reduction, to + done, from + done, bytes - done);
}

}  // namespace plait::sim
#endif
