// Any collective from one pattern for each level of the topology, in rounds that fit scratch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/algorithms/pattern.hpp"
#include "plait/collective.hpp"

namespace plait {

struct Layer {
  const Grouping& level;
  const Pattern& pattern;
};

/// The first layer sees all the data, and each later one only the share that the layer before left
/// this rank. So an AllReduce over islands and then rails is a reduce-scatter in the island, an
/// AllReduce on the rail and an all-gather in the island. One layer makes a flat algorithm.
struct Recipe {
  std::vector<Layer> layers;
  /// With more than one, the first layer works on one chunk while the others work on the next.
  int chunks = 1;
  /// See Phase.
  bool lockstep = false;
};

std::optional<std::string> layered_obstacle(const Recipe& recipe, const Team& team,
                                            const Call& call);
void run_layered(const Recipe& recipe, Fabric& fabric, const Team& team, const Call& call);

}  // namespace plait
