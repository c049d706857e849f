// The channels of a job, as its ranks' signatures list them.
#pragma once

#include <vector>

#include "backend_sim/shortcuts/rank_signature.hpp"
#include "core/algorithms/team.hpp"

namespace plait::sim {

/// One direction between two ranks of a team, with the port that each has for the other.
struct Channel {
  Rank rank = 0;
  int port = 0;
  Rank peer = 0;
  int far_port = 0;
};

struct Channels {
  Team team;
  /// One for each rank of the team.
  std::vector<RankSignature> signatures;

  Rank device(Rank rank) const { return team.members()[rank]; }

  double count() const {
    double sum = 0;
    for (const RankSignature& signature : signatures) sum += signature.ports.size();
    return sum;
  }

  /// Visits them by rank and port. Returns false, having stopped early, if one has only one end.
  template <class Visit>
  bool for_each(Visit&& visit) const {
    bool matched = true;
    for (Rank rank = 0; matched && rank < std::ssize(signatures); ++rank) {
      signatures[rank].ports.for_each([&](int port, Rank peer) {
        const int far_port = signatures[peer].ports.find(rank);
        matched = matched && far_port >= 0 && peer != rank;
        if (matched) visit(Channel{rank, port, peer, far_port});
      });
    }
    return matched;
  }
};

}  // namespace plait::sim
