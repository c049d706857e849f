// Test data for every operator, and the results that it must give. It shares no arithmetic with the
// simulator's kernels, so that a bug in those cannot hide itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/fabric/call.hpp"

namespace plait::verify {

/// Reductions of this data are exact in any order, in every type and on any number of ranks, and no
/// integer overflows. Values vary with rank and position, so a slice at the wrong offset is
/// noticed. If a type is too narrow for all ranks to contribute to each element, they take turns
/// (see ExactNumbers). A missing or doubled rank then shows within any N consecutive elements, for
/// N ranks. Safe to share among threads.
class Reference {
 public:
  /// Another seed gives other data. Throws InputError if the collective does not fit the ranks, or
  /// reduces a type that cannot be reduced.
  Reference(const Collective& collective, int ranks, std::uint64_t seed = 0);

  BufferSizes sizes(Rank rank) const;
  /// Prepares buffers of those sizes, which may overlap as an in-place call's do. The output gets
  /// junk, except at the root of a broadcast.
  void fill(Rank rank, std::span<std::byte> input, std::span<std::byte> output) const;
  /// The whole output after the call.
  std::vector<std::byte> expected(Rank rank) const;
  /// Describes the first wrong element, if there is one.
  std::optional<std::string> mismatch(Rank rank, std::span<const std::byte> output) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace plait::verify
