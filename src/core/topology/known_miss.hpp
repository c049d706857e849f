// Calls for which the model is known to disagree with measurements.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait {

struct KnownMiss {
  /// Nothing stands for every operator.
  std::optional<Op> op;
  Bytes smallest = 0;
  Bytes largest = 0;
  int fewest_ranks = 0;
  int most_ranks = 0;

  bool covers(Op called, Bytes bytes, int ranks) const {
    return op.value_or(called) == called && bytes >= smallest && bytes <= largest &&
           ranks >= fewest_ranks && ranks <= most_ranks;
  }
  bool operator==(const KnownMiss&) const = default;
};

/// As "alltoall 1MiB:4MiB 5-8, any 0:256KiB 16-16": an operator, sizes and numbers of ranks, with
/// both ends included. Throws InputError.
std::vector<KnownMiss> parse_known_misses(std::string_view text);
std::string format_known_misses(const std::vector<KnownMiss>& misses);

}  // namespace plait
