#include "core/planner/scaled_sample.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/algorithms/support.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

// The sample's data fills scratch at least this many times, so that the start and end of a pipeline
// are a small part of its time, as they are of the original's.
constexpr Bytes fills_by_all_data = 16;
// In an alltoall or a point-to-point call, each block may pass through scratch by itself. There the
// sample's longest block fills scratch at least this many times.
constexpr Bytes fills_by_one_block = 2;

Count longest_block(const Collective& collective) {
  Count longest = collective.count;
  for (const Count count : collective.counts) longest = std::max(longest, count);
  for (const Message& message : collective.messages) longest = std::max(longest, message.count);
  return longest;
}

Count all_data(const Collective& collective, int ranks) {
  if (takes_counts(collective.op)) {
    return std::accumulate(collective.counts.begin(), collective.counts.end(), Count{0});
  }
  return collective.count * (has_shares(collective.op) ? ranks : 1);
}

}  // namespace

ScaledSample scaled_sample_of(Collective collective, const Team& team) {
  const Count elements = is_alltoall(collective.op) || is_point_to_point(collective.op)
                             ? longest_block(collective) / fills_by_one_block
                             : all_data(collective, team.size()) / fills_by_all_data;
  const Count scale = std::bit_floor(elements * size_of(collective.type) / team.limits().scratch);
  if (scale < 2) return {std::move(collective)};
  return {part_of(std::move(collective), scale), static_cast<double>(scale)};
}

Collective part_of(Collective collective, Count parts) {
  collective.count = divide_up(collective.count, parts);
  for (Count& count : collective.counts) count = divide_up(count, parts);
  for (Message& message : collective.messages) message.count = divide_up(message.count, parts);
  return collective;
}

}  // namespace plait
