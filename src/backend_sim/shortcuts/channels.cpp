#include "backend_sim/shortcuts/channels.hpp"

#include <algorithm>
#include <utility>

namespace plait::sim {

Channels::Channels(Team team, std::vector<RankSignature> signatures)
    : team_(std::move(team)), signatures_(std::move(signatures)) {
  const auto is_scattered = [](const RankSignature& one) { return one.ports.is_scattered(); };
  if (std::ranges::none_of(signatures_, is_scattered)) return;
  far_ports_.reserve(static_cast<std::size_t>(count()));
  for (RankSignature& signature : signatures_) signature.ports.add_index();
  for (Rank rank = 0; rank < std::ssize(signatures_); ++rank) {
    signatures_[rank].ports.for_each(
        [&](int /*port*/, Rank peer) { far_ports_.push_back(signatures_[peer].ports.find(rank)); });
  }
}

double Channels::count() const {
  double sum = 0;
  for (const RankSignature& signature : signatures_) sum += signature.ports.size();
  return sum;
}

}  // namespace plait::sim
