// LaneScope: exchanges, and the signals around their transfers.
#include <algorithm>

#include "core/fabric/lane_scope.hpp"
#include "core/fabric/timing_fabric.hpp"

namespace plait {
namespace {

using Partner = Exchange::Partner;
using Move = Exchange::Move;

// The most lanes that an exchange spreads its posted links over. The rest stay free for a mesh that
// works at the same time.
constexpr std::size_t widest_spread = 8;

std::vector<const Partner*> partners_of(const Exchange& step) {
  std::vector<const Partner*> partners;
  partners.reserve(step.partners().size());
  for (const Partner& partner : step.partners()) partners.push_back(&partner);
  return partners;
}

bool any_write(const std::vector<Move>& moves) {
  return std::ranges::any_of(moves, [](const Move& move) { return !move.reads; });
}

Operand shifted(const Operand& operand, Bytes distance) {
  return {operand.blocks.shifted(distance), operand.index};
}

}  // namespace

void LaneScope::exchange(const Exchange& step) { run(partners_of(step), step.options()); }

void LaneScope::exchange_in_parallel(const Exchange& step) {
  // A posted write does not block its lane, so those peers can share lanes. So can the peers that
  // only access this rank. Every other peer needs a lane to itself.
  std::vector<const Partner*> posted;
  std::vector<const Partner*> blocking;
  std::vector<const Partner*> visitors;
  for (const Partner& partner : step.partners()) {
    const bool reads = std::ranges::any_of(partner.accesses, &Move::reads);
    const bool is_async = !reads && is_posted(partner, step.options());
    (is_async ? posted : partner.accesses.empty() ? visitors : blocking).push_back(&partner);
  }
  const std::size_t lanes = 1 + lane_limit_ - first_spare_;
  const std::size_t spread = signals_ == Signals::spread && posted.size() > 2 ? widest_spread : 1;
  posted.insert(posted.end(), visitors.begin(), visitors.end());
  const std::size_t posted_lanes = std::min({posted.size(), spread, lanes});
  const std::size_t count = std::min(lanes, blocking.size() + posted_lanes);
  if (count == 0) return;
  std::vector<std::vector<const Partner*>> shares(count);
  for (std::size_t next = 0; next < posted.size(); ++next) {
    shares[count - posted_lanes + next % posted_lanes].push_back(posted[next]);
  }
  for (std::size_t next = 0; next < blocking.size(); ++next) {
    shares[next % count].push_back(blocking[next]);
  }
  fan_out(static_cast<int>(count),
          {[&](LaneScope& scope, int share) { scope.grant(shares[share]); },
           [&](LaneScope& scope, int share) { scope.access(shares[share], step.options()); },
           [&](LaneScope& scope, int share) {
             scope.collect(shares[share], step.options(), true);
             scope.settle(shares[share], step.options());
           }});
}

void LaneScope::grant(const Exchange& step) { grant(partners_of(step)); }

void LaneScope::complete(const Exchange& step) {
  const auto partners = partners_of(step);
  access(partners, step.options());
  collect(partners, step.options(), true);
}

void LaneScope::settle(const Exchange& step) { settle(partners_of(step), step.options()); }

void LaneScope::exchange_in_steps(std::span<const Exchange> steps, bool grant_early,
                                  const std::function<void(int)>& after_each) {
  if (grant_early) {
    for (const Exchange& step : steps) grant(step);
  }
  for (int index = 0; const Exchange& step : steps) {
    if (!grant_early) grant(step);
    complete(step);
    if (after_each) after_each(index++);
  }
  for (const Exchange& step : steps) settle(step);
}

void LaneScope::stream(std::int64_t times, const std::function<Exchange(Index)>& step) {
  if (times <= 1) {
    if (times == 1) exchange(step(0));
    return;
  }
  Exchange last;
  repeat(times, [&](Index iteration) {
    last = step(iteration);
    const auto partners = partners_of(last);
    grant(partners);
    access(partners, last.options());
    collect(partners, last.options(), false);
  });
  for (const Partner& partner : last.partners()) {
    if (is_posted(partner, last.options()) && any_write(partner.visits)) {
      fabric_.signal(lane(), partner.peer, received);
    }
  }
  settle(last);
}

// All grants go out before the first wait, so ranks cannot deadlock, in whatever order they list
// their partners.
void LaneScope::run(Partners partners, const Exchange::Options& options) {
  grant(partners);
  access(partners, options);
  collect(partners, options, true);
  settle(partners, options);
}

void LaneScope::grant(Partners partners) {
  for (const Partner* partner : partners) {
    if (!partner->visits.empty()) fabric_.signal(lane(), partner->peer, ready);
  }
}

void LaneScope::access(Partners partners, const Exchange::Options& options) {
  for (const Partner* partner : partners) {
    if (timing_ != nullptr && !partner->visits.empty()) timing_->visited(lane(), *partner);
  }
  for (const Partner* partner : partners) {
    const Peer& peer = partner->peer;
    if (partner->accesses.empty()) continue;
    fabric_.wait(lane(), peer, ready);
    for (const Move& move : partner->accesses) {
      if (move.reads) {
        fabric_.read(lane(), peer, move.local, move.remote);
      } else if (needs_detour(*partner, move)) {
        fabric_.write(lane(), peer, shifted(move.remote, options.detour), move.local);
      } else if (move.reduces) {
        fabric_.write_reduce(lane(), peer, move.remote, move.local);
      } else {
        fabric_.write(lane(), peer, move.remote, move.local);
      }
    }
    fabric_.signal(lane(), peer, done);
  }
}

void LaneScope::collect(Partners partners, const Exchange::Options& options, bool acknowledge) {
  for (const Partner* partner : partners) {
    if (partner->visits.empty()) continue;
    fabric_.wait(lane(), partner->peer, done);
    if (acknowledge && is_posted(*partner, options) && any_write(partner->visits)) {
      fabric_.signal(lane(), partner->peer, received);
    }
    for (const Move& move : partner->visits) {
      if (needs_detour(*partner, move)) reduce(move.local, shifted(move.local, options.detour));
    }
  }
}

void LaneScope::settle(Partners partners, const Exchange::Options& options) {
  for (const Partner* partner : partners) {
    if (is_posted(*partner, options) && any_write(partner->accesses)) {
      fabric_.wait(lane(), partner->peer, received);
    }
  }
}

bool LaneScope::is_posted(const Partner& partner, const Exchange::Options& options) const {
  return options.posted || (!partner.peer.moves() && fabric_.link(partner.peer.at(0)).posted);
}

bool LaneScope::needs_detour(const Partner& partner, const Move& move) const {
  return move.reduces && !reduces_in_flight(fabric_.link(partner.peer.at(0)));
}

}  // namespace plait
