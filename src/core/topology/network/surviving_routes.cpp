#include "core/topology/network/surviving_routes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/base/hash.hpp"
#include "core/topology/graph.hpp"
#include "core/topology/network/inventory.hpp"

namespace plait {
namespace {

// In place of a subtree: the switches of the tier above.
constexpr int upper_tier = -1;

void keep_earlier(const Fault*& first, const Fault* other) {
  if (other != nullptr && (first == nullptr || other->down_at < first->down_at)) first = other;
}

template <class Map>
const Fault* outage_in(const Map& outages, int part) {
  const auto found = outages.find(part);
  return found == outages.end() ? nullptr : found->second;
}

}  // namespace

SurvivingRoutes::SurvivingRoutes(Cluster cluster)
    : cluster_(std::move(cluster)), switches_(cluster_.switch_fabric()) {
  std::set<Seconds> changes;
  for (const Fault& fault : cluster_.faults()) {
    const Fault* outage = fault.down_at == never ? nullptr : &fault;
    has_outages_ = has_outages_ || outage != nullptr;
    if (fault.is_rerouted()) {
      if (outage != nullptr && fault.down_at > 0) changes.insert(fault.down_at);
      for (const UplinkWire& uplink : uplinks_of(switches_, fault)) {
        UplinkState& state = faulty_[{uplink.tier, uplink.subtree}][uplink.index];
        state.bandwidth_factor = std::min(state.bandwidth_factor, fault.bandwidth_factor);
        keep_earlier(state.outage, outage);
      }
    } else if (outage != nullptr) {
      if (fault.part == Fault::Part::npu) keep_earlier(device_outages_[fault.rank], outage);
      for (const WireId wire : cluster_.wires_of(fault)) keep_earlier(wire_outages_[wire], outage);
    }
  }
  changes_.assign(changes.begin(), changes.end());
}

bool SurvivingRoutes::move_to(Seconds time) {
  time_ = time;
  const std::size_t period = std::ranges::upper_bound(changes_, time) - changes_.begin();
  return std::exchange(period_, period) != period;
}

const SurvivingRoutes::FaultyUplinks* SurvivingRoutes::faulty_uplinks(int tier, int subtree) const {
  const auto found = faulty_.find({tier, subtree});
  return found == faulty_.end() ? nullptr : &found->second;
}

// A fault of a spine is also one of the leaves' uplinks to it, so the lowest tier tells all.
bool SurvivingRoutes::meets_faulty_uplinks(Rank from, Rank to) const {
  if (faulty_.empty()) return false;
  const int ours = switches_.subtree_of(from, 0);
  const int theirs = switches_.subtree_of(to, 0);
  return ours != theirs && (faulty_.contains({0, ours}) || faulty_.contains({0, theirs})) &&
         cluster_.level(from, to) >= Level::network;
}

const Fault* SurvivingRoutes::outage_of_path(Rank from, Rank to, int path) const {
  const Fault* first = nullptr;
  for (int tier = 0;
       const auto [up, down] : switches_.uplinks_of(switches_.meeting_tier(from, to), path)) {
    for (const auto& [rank, index] : {std::pair(from, up), {to, down}}) {
      const FaultyUplinks* faulty = faulty_uplinks(tier, switches_.subtree_of(rank, tier));
      if (faulty != nullptr && faulty->contains(index))
        keep_earlier(first, faulty->at(index).outage);
    }
    ++tier;
  }
  return first;
}

const Fault* SurvivingRoutes::outage_of_last_path(Rank from, Rank to) const {
  const Fault* last = nullptr;
  for (int path = 0; path < switches_.paths(switches_.meeting_tier(from, to)); ++path) {
    const Fault* outage = outage_of_path(from, to, path);
    if (outage == nullptr) return nullptr;
    if (last == nullptr || outage->down_at >= last->down_at) last = outage;
  }
  return last;
}

// Of the paths that are up, the one whose number mixes highest with the queue pair's hash. Such a
// choice stays the same when any other path goes down.
int SurvivingRoutes::surviving_path(Rank from, Rank to, int queue_pair) const {
  const int usual = switches_.path_of(from, to, queue_pair);
  if (!is_down(outage_of_path(from, to, usual))) return usual;
  const std::uint64_t hash = switches_.hash_of(from, to, queue_pair);
  std::pair<std::uint64_t, int> best{0, usual};
  for (int path = 0; path < switches_.paths(switches_.meeting_tier(from, to)); ++path) {
    const std::pair candidate{mix(hash, path), path};
    if (candidate > best && !is_down(outage_of_path(from, to, path))) best = candidate;
  }
  return best.second;
}

// How many healthy uplinks' worth of traffic can cross all of these subtrees. Uplinks with the same
// index lead to the same switches, so each index counts as much as its slowest uplink.
double SurvivingRoutes::usable_uplinks(int tier, std::initializer_list<int> subtrees) const {
  std::map<int, double> lost;
  for (const int subtree : subtrees) {
    const FaultyUplinks* faulty = faulty_uplinks(tier, subtree);
    if (faulty == nullptr) continue;
    for (const auto& [index, state] : *faulty) {
      lost[index] = std::max(lost[index], is_down(state.outage) ? 1 : 1 - state.bandwidth_factor);
    }
  }
  double usable = switches_.tiers()[tier].uplinks_per_subtree();
  for (const auto& [index, part] : lost) usable -= part;
  return usable;
}

// The wire that limits all traffic from one subtree to another, either of which may be upper_tier.
// Nothing if there is no such limit beyond those of other wires.
std::optional<WireId> SurvivingRoutes::wire_between(int tier, int from, int to) {
  const Tier& own = switches_.tiers()[tier];
  const bool is_pair = from != upper_tier && to != upper_tier;
  std::optional<WireId> original;
  if (!is_pair) original = switches_.wire_of({tier, std::max(from, to), 0, to == upper_tier});
  const int faulty =
      (faulty_.contains({tier, from}) ? 1 : 0) + (faulty_.contains({tier, to}) ? 1 : 0);
  if (faulty < (is_pair ? 2 : 1)) return own.can_block ? original : std::nullopt;

  const auto [known, is_new] = known_wires_.try_emplace({period_, tier, from, to});
  if (!is_new) return known->second;
  const double usable = usable_uplinks(tier, {from, to});
  if (is_pair && usable >= std::min(usable_uplinks(tier, {from}), usable_uplinks(tier, {to}))) {
    return std::nullopt;
  }
  degraded_.push_back({own.upward_bandwidth() * usable / own.uplinks_per_subtree(), original});
  return known->second = cluster_.wires() + static_cast<WireId>(degraded_.size()) - 1;
}

void SurvivingRoutes::append_balanced(const NicPair& nics, Route& route) {
  const auto append = [&](std::optional<WireId> wire) {
    if (wire) route.push_back(*wire);
  };
  const int height = switches_.meeting_tier(nics.from, nics.to);
  route.push_back(nics.out);
  for (int tier = 0; tier < height; ++tier) {
    append(wire_between(tier, switches_.subtree_of(nics.from, tier), upper_tier));
  }
  for (int tier = height - 1; tier >= 0; --tier) {
    const int target = switches_.subtree_of(nics.to, tier);
    append(wire_between(tier, switches_.subtree_of(nics.from, tier), target));
    append(wire_between(tier, upper_tier, target));
  }
  route.push_back(nics.in);
}

int SurvivingRoutes::route(Rank from, Rank to, Route& route, Detour detour, Bytes length) {
  if (!meets_faulty_uplinks(from, to) || is_down(outage_of_last_path(from, to))) {
    return cluster_.route(from, to, route, detour, length);
  }
  const std::vector<RankWires>& wires = cluster_.graph().rank_wires;
  const NicPair nics{from, to, wires[from].nic, wires[to].nic + 1};
  route.clear();
  if (!switches_.is_hashed()) {
    append_balanced(nics, route);
    return 1;
  }
  const int queue_pairs = switches_.queue_pairs_for(length);
  for (int queue_pair = 0; queue_pair < queue_pairs; ++queue_pair) {
    switches_.append_path(nics, surviving_path(from, to, queue_pair), route);
  }
  return queue_pairs;
}

BytesPerSecond SurvivingRoutes::bandwidth(WireId wire) const {
  if (wire >= cluster_.wires()) return degraded_[wire - cluster_.wires()].bandwidth;
  if (faulty_.empty() || !switches_.is_hashed() || cluster_.wire(wire).level != Level::spine) {
    return cluster_.degraded_bandwidth(wire);
  }
  const UplinkWire uplink = switches_.uplink_of(wire);
  const FaultyUplinks* faulty = faulty_uplinks(uplink.tier, uplink.subtree);
  const bool is_faulty = faulty != nullptr && faulty->contains(uplink.index);
  return cluster_.bandwidth(wire) * (is_faulty ? faulty->at(uplink.index).bandwidth_factor : 1);
}

std::optional<WireId> SurvivingRoutes::original_of(WireId wire) const {
  return wire < cluster_.wires() ? wire : degraded_[wire - cluster_.wires()].original;
}

double SurvivingRoutes::most_degraded_wires() const {
  if (switches_.is_hashed()) return 0;
  const auto subtrees = static_cast<double>(faulty_.size());
  return static_cast<double>(changes_.size() + 1) * subtrees * (subtrees + 1);
}

const Fault* SurvivingRoutes::outage(Rank device, Rank peer, Detour detour) {
  if (!has_outages_) return nullptr;
  const Fault* first = outage_in(device_outages_, device);
  if (peer == device) return first;
  keep_earlier(first, outage_in(device_outages_, peer));
  if (!wire_outages_.empty()) {
    cluster_.route(device, peer, route_, detour);
    for (const WireId wire : route_) keep_earlier(first, outage_in(wire_outages_, wire));
  }
  if (meets_faulty_uplinks(device, peer)) keep_earlier(first, outage_of_last_path(device, peer));
  return first;
}

std::string SurvivingRoutes::describe_partition(const Fault& fault, Rank device, Rank peer) const {
  if (fault.is_of_a_rank()) return {};
  if (fault.part == Fault::Part::server) {
    return fmt::format("no path is left between server {} and the others", fault.number);
  }
  const auto [low, high] =
      std::minmax({switches_.subtree_of(device, 0), switches_.subtree_of(peer, 0)});
  return fmt::format("no path is left between {0} {1} and {0} {2}", switches_.tiers().front().name,
                     low, high);
}

std::optional<std::pair<Rank, Rank>> SurvivingRoutes::find_partition() const {
  // Leaves of one block that have lost the same uplinks reach the same others. Two of each kind are
  // kept, since they may not reach each other.
  std::map<std::pair<int, std::vector<int>>, std::vector<Rank>> kinds;
  std::vector<bool> seen(cluster_.leaves());
  for (Rank rank = 0; rank < cluster_.ranks(); ++rank) {
    const Place& place = cluster_.place(rank);
    if (seen[place.leaf]) continue;
    seen[place.leaf] = true;
    std::vector<int> lost;
    if (const FaultyUplinks* faulty = faulty_uplinks(0, place.leaf)) {
      for (const auto& [index, state] : *faulty) {
        if (state.outage != nullptr) lost.push_back(index);
      }
    }
    std::vector<Rank>& ranks = kinds[{place.block, std::move(lost)}];
    if (ranks.size() < 2) ranks.push_back(rank);
  }
  // Two leaves keep a path unless they have lost as many uplinks as one has.
  const std::size_t uplinks = switches_.tiers().front().uplinks_per_subtree();
  for (const auto& [kind, ours] : kinds) {
    if (kind.second.empty() || 2 * kind.second.size() < uplinks) continue;
    for (const auto& [other_kind, theirs] : kinds) {
      const Rank from = ours.front();
      const Rank to = theirs.back();
      if (from != to && outage_of_last_path(from, to) != nullptr) return std::pair(from, to);
    }
  }
  return std::nullopt;
}

}  // namespace plait
