// What each operator means: where every byte of a rank's output comes from.
#pragma once

#include <span>
#include <vector>

#include "core/fabric/schedule.hpp"
#include "plait/collective.hpp"

namespace plait::verify {

/// A part of an output. For a broadcast, the root's output stands in for its input.
struct Share {
  Slice output;
  /// The rank whose input it is, or no_peer for the reduction of all inputs.
  Rank source = no_peer;
  /// Where it starts in that input.
  Bytes offset = 0;
};

/// The parts of one rank's output, without the empty ones. Throws InputError if two ranks' calls
/// disagree on a length.
std::vector<Share> shares_of(std::span<const Call> calls, Rank rank);

}  // namespace plait::verify
