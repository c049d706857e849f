// A hash table for the executor's inner loop, where std::unordered_map's allocations dominate.
#pragma once

#include <tsl/robin_map.h>

#include <cstddef>
#include <cstdint>

#include "core/base/hash.hpp"

namespace plait::sim {

/// Ids are packed fields that often differ only in their high bits. The table picks a slot by the
/// low bits of the hash, so std::hash, which is the identity, would make them collide.
struct IdHash {
  template <class Id>
  std::size_t operator()(Id id) const {
    return scramble(static_cast<std::uint64_t>(id));
  }
};

/// Any insertion or erasure invalidates iterators.
template <class Id, class Value>
using IdMap = tsl::robin_map<Id, Value, IdHash>;

}  // namespace plait::sim
