// The connections that a synthesised schedule may use, and the bandwidth that each draws on.
#pragma once

#include <span>
#include <vector>

#include "core/algorithms/team.hpp"

namespace plait::synthesis {

/// One direction of a channel between two ranks of the team.
struct Edge {
  Rank from = 0;
  Rank to = 0;
  /// The edge in the other direction.
  int reverse = 0;
  Link link{};
  /// Whether its ends are in different islands, and if so, at different positions in them.
  bool crosses = false;
  bool changes_rail = false;
};

/// A rank, and the edge that leads to it.
struct Neighbour {
  Rank rank = 0;
  int edge = 0;
};

/// How many bytes a resource carries for each byte on an edge. It is less than 1 where a transfer
/// is split over several paths.
struct Use {
  int resource = 0;
  float share = 1;
};

/// Which pairs of ranks get an edge, if a path between them survives. Those of one island always
/// do.
enum class Pairs : std::uint8_t {
  /// Each island meets its neighbours, and a few far ones. Two healthy islands of equal size are
  /// symmetric, and lose nothing if only their equal positions meet. Others meet in all pairs.
  sparse,
  all,
};

/// It sees the parts that are slow, and those that are down from time 0.
class LinkGraph {
 public:
  LinkGraph(const Team& team, Pairs pairs);

  int ranks() const { return static_cast<int>(neighbours_.size()); }
  int edges() const { return static_cast<int>(edges_.size()); }
  const Edge& edge(int edge) const { return edges_[edge]; }
  std::span<const Neighbour> neighbours(Rank rank) const { return neighbours_[rank]; }
  /// -1 if there is none.
  int edge_between(Rank from, Rank to) const { return between_[from * ranks() + to]; }
  /// The ranks of its island, itself included.
  std::span<const Rank> island_of(Rank rank) const { return islands_[island_number_[rank]]; }
  /// Its position among those.
  int position_of(Rank rank) const { return positions_[rank]; }

  /// A resource is a wire, or an edge's own channel, on which transfers take turns. The channel is
  /// the first that an edge uses.
  std::span<const Use> uses(int edge) const {
    return std::span(uses_).subspan(first_use_[edge], first_use_[edge + 1] - first_use_[edge]);
  }
  /// Whether it passes a switch, and so shares its wires with other edges of its two ends.
  bool is_switched(int edge) const { return uses(edge).size() > 2; }
  const std::vector<BytesPerSecond>& capacities() const { return capacities_; }

  /// A rank that no path of edges joins to rank 0, or -1.
  Rank unreachable_rank() const;

 private:
  class Builder;

  std::vector<Edge> edges_;
  std::vector<std::vector<Neighbour>> neighbours_;
  std::vector<int> between_;
  std::vector<std::vector<Rank>> islands_;
  std::vector<int> island_number_;
  std::vector<int> positions_;
  std::vector<Use> uses_;
  std::vector<std::size_t> first_use_{0};
  std::vector<BytesPerSecond> capacities_;
};

}  // namespace plait::synthesis
