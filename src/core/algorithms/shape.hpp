// The ways in which a team's ranks fall into groups.
#pragma once

#include <vector>

#include "core/algorithms/team.hpp"

namespace plait {

/// Ranks that work together, as one of them sees them.
struct Group {
  Ranks ranks;
  int me = 0;
  /// What every link within the group offers.
  Link link;

  int size() const { return ranks.size(); }
  Peer operator[](Index position) const { return ranks[position]; }
  /// Whether transfers can go straight from the input, and be read straight into the output.
  bool reaches_user_memory() const { return link.reads && !link.scratch_only; }
};

/// One way to divide the team into groups.
struct Grouping {
  std::vector<Ranks> groups;
  /// For each rank. The group is -1 for one that is left out, which still has a position.
  std::vector<int> group_of;
  std::vector<int> position_of;
  Link link;
  int smallest = 0;
  int largest = 0;

  bool includes(Rank rank) const { return group_of[rank] >= 0; }
  bool is_even() const { return smallest == largest; }
  int count() const { return static_cast<int>(groups.size()); }
  Group group(Rank rank) const { return {groups[group_of[rank]], position_of[rank], link}; }
};

struct Team::Shape {
  explicit Shape(const Team& team);

  Grouping all;
  Grouping islands;
  /// Rail i holds rank i of every island. The smallest island sets how many there are.
  Grouping rails;
  Grouping pods;
  /// The rails cut at the pods' borders, and the groups across those pieces. Both are empty unless
  /// there are several pods with equally many islands.
  Grouping rails_in_pods;
  Grouping rails_across_pods;
};

}  // namespace plait
