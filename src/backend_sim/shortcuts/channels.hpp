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

class Channels {
 public:
  /// There is a signature for each rank of the team.
  Channels(Team team, std::vector<RankSignature> signatures);

  const Team& team() const { return team_; }
  const std::vector<RankSignature>& signatures() const { return signatures_; }
  Rank device(Rank rank) const { return team_.members()[rank]; }
  double count() const;

  /// Visits them by rank and port. Returns false, having stopped early, if one has only one end.
  template <class Visit>
  bool for_each(Visit&& visit) const {
    bool matched = true;
    std::size_t next = 0;
    for (Rank rank = 0; matched && rank < std::ssize(signatures_); ++rank) {
      signatures_[rank].ports.for_each([&](int port, Rank peer) {
        const int far_port =
            far_ports_.empty() ? signatures_[peer].ports.find(rank) : far_ports_[next++];
        matched = matched && far_port >= 0 && peer != rank;
        if (matched) visit(Channel{rank, port, peer, far_port});
      });
    }
    return matched;
  }

 private:
  Team team_;
  std::vector<RankSignature> signatures_;
  /// In the order of `for_each`. It is filled only where peers are scattered, and so slow to find.
  std::vector<int> far_ports_;
};

}  // namespace plait::sim
