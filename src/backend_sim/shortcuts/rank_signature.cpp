#include "backend_sim/shortcuts/rank_signature.hpp"

#include <algorithm>

#include "core/base/hash.hpp"

namespace plait::sim {

bool Ports::Series::extend(Rank peer) {
  if (count == 0) first = peer;
  if (count == 1 && peer != first) stride = peer - first;
  if (peer != first + count * stride) return false;
  ++count;
  return true;
}

int Ports::Series::find(Rank peer) const {
  const Rank last = first + (count - 1) * stride;
  const bool within = count > 0 && peer >= std::min(first, last) && peer <= std::max(first, last);
  return within && (peer - first) % stride == 0 ? (peer - first) / stride : -1;
}

void Ports::add(Rank peer) {
  ++size_;
  if (!stretches_.empty()) {
    Stretch& last = stretches_.back();
    if (last.turns[last.size() % 2].extend(peer)) return;
  }
  stretches_.emplace_back().turns[0].extend(peer);
}

Rank Ports::at(int port) const {
  for (const Stretch& stretch : stretches_) {
    if (port < stretch.size()) return stretch.at(port);
    port -= stretch.size();
  }
  return no_peer;
}

void Ports::add_index() {
  if (!is_scattered()) return;
  index_.reserve(size_);
  for_each([this](int port, Rank peer) { index_.emplace_back(peer, port); });
  std::ranges::sort(index_);
}

int Ports::find(Rank peer) const {
  if (!index_.empty()) {
    const auto found = std::ranges::lower_bound(index_, std::pair(peer, 0));
    return found != index_.end() && found->first == peer ? found->second : -1;
  }
  int port = 0;
  for (const Stretch& stretch : stretches_) {
    for (const int turn : {0, 1}) {
      const int position = stretch.turns[turn].find(peer);
      if (position >= 0) return port + 2 * position + turn;
    }
    port += stretch.size();
  }
  return -1;
}

RankSignature signature_of(const CompiledSchedule& compiled, int ranks) {
  RankSignature signature{
      .tasks = compiled.hash, .skeleton = compiled.skeleton, .issued = compiled.tasks};
  for (const Rank peer : compiled.peers) signature.ports.add(peer);
  std::vector<int> port_of;
  const auto port = [&](Rank peer) {
    if (port_of.empty()) {
      port_of.assign(ranks, -1);
      signature.ports.for_each([&](int known, Rank rank) { port_of[rank] = known; });
    }
    if (port_of[peer] < 0) {
      port_of[peer] = signature.ports.size();
      signature.ports.add(peer);
    }
    return port_of[peer];
  };

  std::uint64_t& hash = signature.tasks;
  std::size_t motion = 0;
  for (const CompiledSchedule::Section& section : compiled.sections) {
    hash = mix(mix(hash, section.times), section.size);
    signature.instructions += section.size;
    for (; motion < section.motions_end; ++motion) {
      const auto& [peer, to, from] = compiled.motions[motion];
      const std::int64_t lengths = changes_length(to) ? section.times : 1;
      for (std::int64_t i = 0; i < lengths; ++i) hash = mix(hash, to.at(i).length);
      if (!peer.moves()) continue;
      std::uint64_t ports = 0;
      for (std::int64_t i = 0; i < section.times; ++i) ports = mix(ports, port(peer.at(i)));
      hash = mix(hash, ports);
      signature.skeleton = mix(signature.skeleton, ports);
    }
  }
  return signature;
}

}  // namespace plait::sim
