#include "backend_sim/network/deferred_updates.hpp"

#include <cstdlib>
#include <utility>

#include "backend_sim/network/ticks.hpp"

namespace plait::sim {

DeferredUpdates::DeferredUpdates(FlowTable& table, std::int64_t budget)
    : table_(table), full_budget_(budget), budget_(budget) {}

void DeferredUpdates::note_start(FlowId id) {
  started_.push_back(id);
  note_change(table_.flows[id]);
}

void DeferredUpdates::note_change(const Flow& flow) {
  const std::size_t before = changed_now_.size();
  for (const FlowTable::Claim& claim : flow.claims) {
    const Resource& resource = table_.resources[claim.resource];
    if (resource.demand > resource.capacity) changed_now_.push_back(claim.resource);
  }
  if (changed_now_.size() == before) return;
  // Exact rates are preferred until they cost twice what a large deferral would.
  const std::int64_t earned =
      std::max(solves_per_change(table_.bottlenecked), 2 * least_solves_per_change);
  budget_ = std::min(budget_ + earned, full_budget_);
  ++changes_;
}

bool DeferredUpdates::defer(Seconds now) {
  const std::int64_t per_change = solves_per_change(table_.bottlenecked);
  const bool is_new = !is_deferring();
  if (is_new) {
    began_ = now;
    // Even if nothing more changes, no flow may run on an estimate for much of its life.
    deadline_ = now + whole_ticks(median_flow_time() / static_cast<double>(3 * per_change));
  }
  // Most jobs never defer, and so never need this memory.
  cached_shares_.resize(table_.resources.size());
  for (const int index : changed_now_) {
    if (change_times_[index].count++ == 0) changed_in_deferral_.push_back(index);
    change_times_[index].sum += now - began_;
  }
  const bool has_paid_for_a_solve = (changes_ + 1) * per_change > table_.bottlenecked;
  if (now >= deadline_ || has_paid_for_a_solve) return false;

  count_ += is_new ? 1 : 0;
  for (const FlowId id : started_) {
    Flow& flow = table_.flows[id];
    if (flow.owner != no_id) estimate_rate(flow, now, now);
  }
  for (const int index : changed_now_) {
    // Once an eighth of a resource's flows have come or gone, the others' rates are too far off.
    const std::size_t members = table_.resources[index].members.size();
    if (std::cmp_greater_equal(8 * change_times_[index].count, members)) {
      estimate_flows_of(index, now);
    }
  }
  return true;
}

void DeferredUpdates::catch_up(std::span<const FlowId> solved, Seconds now) {
  for (const FlowId id : solved) {
    Flow& flow = table_.flows[id];
    const Seconds from = mean_change_time(flow.applied_bottleneck, flow.bottleneck, now);
    table_.apply_solved_rate(flow, from, now);
  }
  for (const int index : changed_in_deferral_) change_times_[index] = {};
  changed_in_deferral_.clear();
  deadline_ = never;
  budget_ = changes_ = 0;
}

void DeferredUpdates::end_instant() {
  started_.clear();
  changed_now_.clear();
  // A job must take the same time whatever ran before it, so an idle network forgets its spending.
  if (table_.live.empty()) budget_ = full_budget_;
}

/// Of the flows that have a bottleneck. Unlike the mean, a few very long flows do not move it.
Seconds DeferredUpdates::median_flow_time() const {
  std::vector<Seconds> times;
  for (const FlowId id : table_.live) {
    const Flow& flow = table_.flows[id];
    if (flow.applied_rate == 0 || flow.applied_rate == flow.limit) continue;
    times.push_back(flow.bytes / flow.applied_rate);
  }
  if (times.empty()) return 0;
  const auto median = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, median);
  return *median;
}

/// When a flow's rate should have changed: at the mean time of the starts and stops on its old and
/// new bottlenecks, each of which may be -1. If those had none, the cause lies further away, and
/// the middle of the deferral is the best guess.
Seconds DeferredUpdates::mean_change_time(int old_bottleneck, int new_bottleneck,
                                          Seconds now) const {
  ChangeTimes both;
  for (const int resource : {old_bottleneck, new_bottleneck}) {
    if (resource < 0) continue;
    both.sum += change_times_[resource].sum;
    both.count += change_times_[resource].count;
  }
  return began_ + whole_ticks(both.count > 0 ? both.sum / both.count : (now - began_) / 2);
}

/// Estimates anew the flows whose bottleneck the resource is, or may have become.
void DeferredUpdates::estimate_flows_of(int index, Seconds now) {
  const Resource& resource = table_.resources[index];
  const Seconds changed = mean_change_time(index, -1, now);
  change_times_[index] = {};
  const BytesPerSecond even = resource.even_share();
  for (const FlowTable::Member& member : resource.members) {
    Flow& flow = table_.flows[member.flow];
    if (flow.since == now) continue;
    if (flow.applied_bottleneck == index || flow.applied_rate > even) {
      estimate_rate(flow, std::max(changed, flow.since), now);
    }
  }
}

void DeferredUpdates::estimate_rate(Flow& flow, Seconds from, Seconds now) {
  BytesPerSecond rate = flow.limit;
  int bottleneck = -1;
  for (const FlowTable::Claim& claim : flow.claims) {
    const BytesPerSecond share = estimated_share(flow, claim.resource);
    if (share >= rate) continue;
    rate = share;
    bottleneck = claim.resource;
  }
  flow.applied_bottleneck = bottleneck;
  if (rate != flow.applied_rate) table_.apply_rate(flow, rate, from, now);
}

BytesPerSecond DeferredUpdates::estimated_share(const Flow& flow, int index) {
  const Resource& resource = table_.resources[index];
  if (resource.demand <= resource.capacity) return flow.limit;
  // An estimate visits every flow of the resource. Among more than 64, one estimate therefore
  // serves for all until their number has changed by a 64th.
  constexpr std::int64_t many = 64;
  const std::int64_t members = std::ssize(resource.members);
  CachedShare& cached = cached_shares_[index];
  if (members <= many || cached.update != table_.update ||
      std::abs(members - cached.members) * many >= members) {
    cached = {share_beside_slower_flows(flow, index), table_.update, members};
  }
  return cached.share;
}

/// The flow's share of the resource, if slower flows with other bottlenecks keep their rates.
BytesPerSecond DeferredUpdates::share_beside_slower_flows(const Flow& flow, int index) const {
  const Resource& resource = table_.resources[index];
  for (BytesPerSecond share = 0;;) {
    BytesPerSecond room = resource.capacity;
    double weight = 0;
    for (const FlowTable::Member& member : resource.members) {
      const Flow& other = table_.flows[member.flow];
      if (&other != &flow && other.applied_rate > 0 && other.applied_rate < share &&
          other.applied_bottleneck != index) {
        room -= member.weight * other.applied_rate;
      } else {
        weight += member.weight;
      }
    }
    if (room / weight <= share) return share;
    share = room / weight;
  }
}

}  // namespace plait::sim
