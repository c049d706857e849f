// The part of the Executor that moves data: a transfer is launched, flows, lands and is retired.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "backend_sim/device/executor.hpp"
#include "backend_sim/device/task_timing.hpp"

namespace plait::sim {

std::uint32_t Executor::add_transfer(Queue& queue) {
  const DeviceTask& task = queue.current.task;
  const std::uint32_t id = transfers_.take();
  const bool is_local = task.peer == no_peer;
  const BytesPerSecond rate = device_model_.task_rate(
      queue.engine, queue.current.cores, is_local ? std::nullopt : std::optional(queue.hop.kind),
      reduces(task.verb));
  Transfer& transfer = transfers_[id];
  transfer = {.record = {queue.id, task, queue.times, queue.current.tag},
              .device = queue.device,
              .live = true,
              .limit = is_local ? rate : std::min(rate, queue.hop.bandwidth),
              .outage = resources_.outage(queue.device, task.peer),
              .version = transfer.version};
  ++queue.transfers;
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
  retire(id);
  return true;
}

void Executor::post(Queue& queue) {
  const std::uint32_t id = add_transfer(queue);
  Transfer& transfer = transfers_[id];
  transfer.posted = true;
  transfer.earliest = now() + queue.hop.latency;
  const auto [last, is_first] = channels_.try_emplace(queue.current.task.channel, id);
  if (is_first) return agenda_.add(transfer.earliest, {Event::Kind::launch, id, transfer.version});
  transfers_[std::exchange(*last, id)].next_on_channel = id;
}

void Executor::launch(std::uint32_t id) {
  if (!start_flow(id)) land(id);
}

/// False if the transfer needs no time.
bool Executor::start_flow(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  const DeviceTask& task = transfer.record.task;
  if (transfer.dropped || !moves_data(task.verb) || task.length == 0) return false;
  if (transfer.outage != nullptr && agenda_.is_due(transfer.outage->down_at)) return false;
  const std::span<const Use> uses = resources_.uses(transfer.device, task);
  if (uses.empty() && transfer.limit == unlimited_rate) return false;
  transfer.flow = sharing_.start(uses, transfer.limit, static_cast<double>(task.length), id);
  return true;
}

void Executor::reshare() {
  const Seconds deadline = sharing_.deadline();
  for (const auto [id, left] : sharing_.share(now())) {
    Transfer& transfer = transfers_[id];
    const Seconds cut = transfer.outage != nullptr ? transfer.outage->down_at : never;
    agenda_.add(std::min(now() + whole_ticks(left), cut),
                {Event::Kind::land, id, ++transfer.version});
  }
  if (sharing_.deadline() != deadline && sharing_.deadline() != never) {
    agenda_.add(sharing_.deadline(),
                {Event::Kind::share, 0, std::bit_cast<std::uint64_t>(sharing_.deadline())});
  }
}

void Executor::land(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  if (transfer.flow != nobody) sharing_.stop(std::exchange(transfer.flow, nobody));
  Queue& owner = queue(transfer.record.queue);
  const bool holds_queue = !transfer.posted && !transfer.dropped;
  deliver(transfer);
  retire(id);
  if (holds_queue) advance(owner);
}

void Executor::deliver(Transfer& transfer) {
  if (transfer.dropped) return;
  const DeviceTask& task = transfer.record.task;
  Queue& owner = queue(transfer.record.queue);
  if (transfer.outage != nullptr && agenda_.is_due(transfer.outage->down_at)) {
    return fail(owner, task, *transfer.outage);
  }
  if (task.verb == Verb::signal) {
    agenda_.add(now(),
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

void Executor::retire(std::uint32_t id) {
  Transfer& transfer = transfers_[id];
  if (const std::uint32_t next_id = transfer.next_on_channel; next_id != nobody) {
    Transfer& next = transfers_[next_id];
    if (agenda_.is_due(next.earliest)) next.record.cause = transfer.record.tag;
    agenda_.add(next.earliest, {Event::Kind::launch, next_id, next.version});
  } else if (transfer.posted) {
    channels_.erase(transfer.record.task.channel);
  }
  if (!transfer.dropped) --queue(transfer.record.queue).transfers;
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
    if (transfer.flow == nobody) continue;
    sharing_.stop(std::exchange(transfer.flow, nobody));
    agenda_.add(now(), {Event::Kind::land, id, ++transfer.version});
  }
}

}  // namespace plait::sim
