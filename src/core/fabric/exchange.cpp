#include "core/fabric/exchange.hpp"

#include <algorithm>

namespace plait {

Exchange& Exchange::add(const Peer& peer, std::vector<Move> Partner::* list, Move move) {
  const bool is_empty = !move.local.moves() && move.local.at(0).length == 0;
  if (is_empty && !options_.meet_when_empty && !peer.moves()) return *this;

  const Rank rank = peer.at(0);
  const auto known = std::find_if(partners_.rbegin(), partners_.rend(), [&](const Partner& other) {
    return !peer.moves() && !other.peer.moves() && other.peer.at(0) == rank;
  });
  Partner& partner = known != partners_.rend() ? *known : partners_.emplace_back(Partner{peer});
  (partner.*list).push_back(std::move(move));
  return *this;
}

}  // namespace plait
