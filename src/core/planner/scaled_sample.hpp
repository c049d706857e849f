// A collective that is far larger than scratch repeats one round many times. Timing a fraction of
// its data and multiplying gives nearly the same result, at a cost that does not grow with its
// size.
#pragma once

#include "core/algorithms/team.hpp"
#include "plait/collective.hpp"

namespace plait {

struct ScaledSample {
  Collective collective;
  /// The original's size divided by this collective's.
  double scale = 1;
};

/// A shortened collective if the original takes very many rounds, and otherwise the original. Every
/// rank finds the same.
ScaledSample scaled_sample_of(Collective collective, const Team& team);

/// The collective with every count divided by `parts`, and rounded up.
Collective part_of(Collective collective, Count parts);

}  // namespace plait
