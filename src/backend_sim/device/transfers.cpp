// The part of the Executor that moves data: it starts a flow for each transfer, and delivers the
// data when the flow ends.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "backend_sim/device/executor.hpp"
#include "backend_sim/device/task_timing.hpp"

namespace plait::sim {

std::uint32_t Executor::add_transfer(Queue& queue) {
  const DeviceTask& task = queue.current.task;
  const std::uint32_t id = transfers_.take();
  const bool is_local = task.peer == no_peer;
  BytesPerSecond rate = device_model_.task_rate(
      queue.engine, queue.current.cores, is_local ? std::nullopt : std::optional(queue.hop.kind),
      reduces(task.verb));
  if (queue.current.unaligned && !is_local) {
    const UnalignedRates& slow = device_model_.unaligned;
    rate = std::min(rate, reduces(task.verb) ? slow.transfer_reduce : slow.transfer);
  }
  Transfer& transfer = transfers_[id];
  transfer = {
      .record = {queue.id, task, queue.times, queue.current.tag},
      .device = queue.device,
      .live = true,
      .unaligned = queue.current.unaligned,
      .detour = queue.current.detour,
      .uses_network = !is_local && queue.hop.kind == LinkKind::roce,
      .bundle = queue.current.bundle,
      .limit = is_local ? rate : std::min(rate, queue.hop.bandwidth),
      .outage = resources_.routes().outage(queue.device, peer_or_self(queue), queue.current.detour),
      .version = transfer.version};
  ++queue.transfers;
  if (transfer.uses_network) ++network_transfers_;
  return id;
}

bool Executor::start_transfer(Queue& queue) {
  if (is_posted(queue)) {
    post(queue);
    return true;
  }
  const std::uint32_t id = add_transfer(queue);
  if (start_flow(id)) {
    queue.phase = Phase::transferring;
    return false;
  }
  deliver(transfers_[id]);
  release_transfer(id);
  return true;
}

void Executor::post(Queue& queue) {
  const std::uint32_t id = add_transfer(queue);
  Transfer& transfer = transfers_[id];
  transfer.posted = true;
  transfer.earliest = now() + queue.hop.latency;
  const auto [last, is_first] = channels_.try_emplace(queue.current.task.channel, id);
  if (is_first)
    return events_.add(transfer.earliest, {Event::Kind::begin_posted, id, transfer.version});
  transfers_[std::exchange(last.value(), id)].next_on_channel = id;
}

void Executor::begin_posted(std::uint32_t id) {
  if (!start_flow(id)) end_transfer(id);
}

/// False if the transfer needs no time.
bool Executor::start_flow(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  const DeviceTask& task = transfer.record.task;
  if (transfer.dropped || !moves_data(task.verb) || task.length == 0) return false;
  if (transfer.outage != nullptr && events_.is_due(transfer.outage->down_at)) return false;
  const auto [uses, paths] = usage_of(transfer);
  if (uses.empty() && transfer.limit == unlimited_rate) return false;
  transfer.flow =
      network_->start(uses, transfer.limit, static_cast<double>(task.length) / paths, id);
  return true;
}

ResourceMap::Usage Executor::usage_of(const Transfer& transfer) {
  const DeviceTask& task = transfer.record.task;
  const ResourceMap::Access access{reads_remote(task.verb), reduces(task.verb), transfer.unaligned,
                                   transfer.detour, task.length};
  if (transfer.bundle != nullptr) return resources_.uses(*network_, *transfer.bundle, access);
  const Rank peer = task.peer == no_peer ? transfer.device : task.peer;
  return resources_.uses(*network_, DevicePair{transfer.device, peer}, access);
}

/// Starts what is left of each flow over the network anew, on the route that it has now.
void Executor::reroute_flows() {
  for (std::uint32_t id = 0; id < transfers_.size(); ++id) {
    Transfer& transfer = transfers_[id];
    if (!transfer.live || !transfer.uses_network || transfer.flow == no_id) continue;
    if (transfer.outage != nullptr && events_.is_due(transfer.outage->down_at)) continue;
    // A flow that ends at this very instant gets one more byte, as a flow must have some.
    const double left = std::max(1.0, network_->withdraw(transfer.flow, now()));
    transfer.flow = network_->start(usage_of(transfer).uses, transfer.limit, left, id);
    ++transfer.version;
  }
}

void Executor::share_bandwidth() {
  const auto [predictions, deadline] = network_->share(now());
  for (const auto [id, left] : predictions) {
    Transfer& transfer = transfers_[id];
    Seconds end = now() + whole_ticks(left);
    if (transfer.outage != nullptr) end = std::min(end, transfer.outage->down_at);
    if (end != never) events_.add(end, {Event::Kind::end_transfer, id, ++transfer.version});
  }
  if (std::exchange(share_deadline_, deadline) != deadline && deadline != never) {
    events_.add(deadline, {Event::Kind::share, 0, std::bit_cast<std::uint64_t>(deadline)});
  }
}

void Executor::end_transfer(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  if (transfer.flow != no_id) network_->stop(std::exchange(transfer.flow, no_id));
  Queue& owner = queue(transfer.record.queue);
  const bool holds_queue = !transfer.posted && !transfer.dropped;
  deliver(transfer);
  release_transfer(id);
  if (holds_queue) advance(owner);
}

void Executor::deliver(Transfer& transfer) {
  if (transfer.dropped) return;
  const DeviceTask& task = transfer.record.task;
  Queue& owner = queue(transfer.record.queue);
  if (transfer.outage != nullptr && events_.is_due(transfer.outage->down_at)) {
    return fail_by_outage(transfer);
  }
  if (task.verb == Verb::signal) {
    events_.add(now(),
                {Event::Kind::raise, transfer.record.tag, static_cast<std::uint64_t>(task.notify)});
  } else if (task.to.region != no_region) {
    if (const auto obstacle = memory_.obstacle(task)) {
      return fail(
          owner,
          fmt::format("a {} of rank {} failed: {}", name(task.verb), owner.device, *obstacle),
          true);
    }
    memory_.move(task);
  }
  transfer.record.times.end = now();
  if (options_.on_task) options_.on_task(transfer.record);
}

/// A fault may stop several of a queue's transfers at one instant, and the order of their events
/// depends on the network. So that every simulator gives the same message, it names the one with
/// the earliest fault, then with data, and then with the lowest peer.
void Executor::fail_by_outage(const Transfer& stopped) {
  const auto order = [](const Transfer& transfer) {
    const DeviceTask& task = transfer.record.task;
    return std::tuple(transfer.outage->down_at, !moves_data(task.verb), task.peer, task.verb);
  };
  const Transfer* named = &stopped;
  for (std::uint32_t id = 0; id < transfers_.size(); ++id) {
    const Transfer& other = transfers_[id];
    if (!other.live || other.dropped || other.record.queue != stopped.record.queue) continue;
    if (other.outage == nullptr || !events_.is_due(other.outage->down_at)) continue;
    if (order(other) < order(*named)) named = &other;
  }
  fail(queue(stopped.record.queue), named->record.task, *named->outage);
}

void Executor::release_transfer(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  if (const std::uint32_t next_id = transfer.next_on_channel; next_id != no_id) {
    Transfer& next = transfers_[next_id];
    if (events_.is_due(next.earliest)) next.record.cause = transfer.record.tag;
    events_.add(next.earliest, {Event::Kind::begin_posted, next_id, next.version});
  } else if (transfer.posted) {
    channels_.erase(transfer.record.task.channel);
  }
  if (!transfer.dropped) --queue(transfer.record.queue).transfers;
  if (transfer.uses_network) --network_transfers_;
  transfer.live = false;
  ++transfer.version;
  transfers_.release(id);
}

void Executor::drop_transfers(Queue& queue) {
  for (std::uint32_t id = 0; queue.transfers > 0 && id < transfers_.size(); ++id) {
    Transfer& transfer = transfers_[id];
    if (!transfer.live || transfer.dropped || transfer.record.queue != queue.id) continue;
    transfer.dropped = true;
    --queue.transfers;
    if (transfer.flow == no_id) continue;
    network_->stop(std::exchange(transfer.flow, no_id));
    events_.add(now(), {Event::Kind::end_transfer, id, ++transfer.version});
  }
}

}  // namespace plait::sim
