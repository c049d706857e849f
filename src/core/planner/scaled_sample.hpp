// A collective far larger than scratch repeats one round many times, so a part can speak for it.
#pragma once

#include "core/algorithms/team.hpp"
#include "plait/collective.hpp"

namespace plait {

struct ScaledSample {
  Collective collective;
  /// How many times as large the whole is.
  double scale = 1;
};

/// The whole, unless it takes very many rounds. Every rank finds the same.
ScaledSample scaled_sample_of(Collective collective, const Team& team);

/// The same with every count divided by `parts`, and rounded up.
Collective part_of(Collective collective, Count parts);

}  // namespace plait
