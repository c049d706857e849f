// The ranks of a super-pod as a grid, with an axis for each kind of link.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/algorithms/shape.hpp"

namespace plait {

/// The ranks that differ from one rank in a single coordinate, as that rank sees them.
struct Axis : Group {
  /// How far apart its ranks are in the grid's order.
  int stride = 1;
  /// Whether each pair has a link of its own. All other axes share the rank's switch ports.
  bool is_direct = false;
  /// What a rank can send to all its peers on this axis together.
  BytesPerSecond bandwidth = 0;
  /// How many transfers must be under way to reach that rate, where each holds a lane.
  int lanes = 1;

  int position_at(int distance) const { return (me + distance) % size(); }
  Rank peer_at(int distance) const { return ranks.at(position_at(distance)); }
};

/// Why the team is no grid, if it is none.
std::optional<std::string> grid_shape_obstacle(const Team& team);

/// From the nearest: the dies of a card, the cards or NPUs of a server, and the servers. Many
/// servers take several axes. An axis of one rank is left out.
std::vector<Axis> axes_of(const Team& team, Rank rank);

/// The rank at an index of the grid's order, in which the first axis varies fastest.
Rank rank_in_grid(const Team& team, int index);

/// The part of the data that should cross the first axis last, so that its direct links and the
/// switch ports finish together. It is 0 where that gains too little to pay for the extra tasks.
double rotated_fraction(const std::vector<Axis>& axes);

}  // namespace plait
