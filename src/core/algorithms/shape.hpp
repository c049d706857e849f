// The ways in which a team's ranks fall into groups.
#pragma once

#include <vector>

#include "core/algorithms/team.hpp"

namespace plait {

/// Ranks that run a pattern together, as one of them sees them. A position is an index into
/// `ranks`, and `me` is that rank's own.
struct Group {
  Ranks ranks;
  int me = 0;
  /// The weakest properties of any link within the group, which all of them therefore offer.
  Link link;

  int size() const { return ranks.size(); }
  Peer operator[](Index position) const { return ranks[position]; }
  /// Whether transfers can go straight from the input, and be read straight into the output.
  bool reaches_user_memory() const { return link.reads && !link.scratch_only; }
};

/// One way to divide the team into groups.
struct Grouping {
  std::vector<Ranks> groups;
  /// Indexed by rank. A rank that is in no group has the group -1. Ranks beyond the last rail are
  /// such, and their position is still that of their island.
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

  /// One group of all ranks, in order.
  Grouping all;
  /// An island is the ranks that a server's fast local links join: one mesh, or all dies of an A3
  /// server.
  Grouping islands;
  /// Rail i holds the rank at position i of every island, so its traffic crosses the network. There
  /// are as many rails as the smallest island has ranks.
  Grouping rails;
  /// Super-pods. On a product without them, each server is one.
  Grouping pods;
  /// A *domain* is a set of servers that are better joined to each other than to the rest: a
  /// super-pod or, if each pod is one server, a block of the network. These are each rail's part
  /// within one domain, and the groups that join matching positions of those parts across domains.
  /// Both are empty unless there are several equal domains of equal islands.
  Grouping rails_in_domains;
  Grouping rails_across_domains;
  bool domains_are_blocks = false;
};

}  // namespace plait
