#include "core/fabric/exchange.hpp"

#include <algorithm>

namespace plait {

Exchange& Exchange::add(const Peer& peer, std::vector<Move> Partner::* list, Move move) {
  const bool is_empty = !move.local.moves() && move.local.at(0).length == 0;
  if (is_empty && !options_.meet_when_empty && !peer.moves()) return *this;
  (partner_for(peer).*list).push_back(std::move(move));
  return *this;
}

Exchange::Partner& Exchange::partner_for(const Peer& peer) {
  constexpr std::size_t searchable = 16;
  if (!peer.moves()) {
    const Rank rank = peer.at(0);
    const std::size_t searched = std::min(partners_.size(), searchable);
    for (Partner& partner : std::span(partners_).first(searched)) {
      if (!partner.peer.moves() && partner.peer.at(0) == rank) return partner;
    }
    if (searched == searchable) {
      const auto [place, is_new] = places_.emplace(rank, partners_.size());
      if (!is_new) return partners_[place->second];
    }
  }
  return partners_.emplace_back(Partner{peer});
}

}  // namespace plait
