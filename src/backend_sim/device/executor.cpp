#include "backend_sim/device/executor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "backend_sim/device/task_timing.hpp"
#include "backend_sim/network/max_min_network.hpp"
#include "backend_sim/simgrid/simgrid_network.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

std::unique_ptr<FlowNetwork> make_network(std::size_t most_resources,
                                          const MachineOptions& options) {
  switch (options.simulator) {
    case Simulator::fast:
      return std::make_unique<MaxMinNetwork>(
          std::span<const double>(), options.exact,
          options.solve_budget.value_or(DeferredUpdates::usual_budget));
    case Simulator::simgrid: return std::make_unique<SimGridNetwork>(most_resources);
  }
  throw InputError(fmt::format("there is no simulator {}", static_cast<int>(options.simulator)));
}

}  // namespace

Executor::Executor(Cluster cluster, MachineOptions options)
    : options_(std::move(options)),
      resources_(std::move(cluster), options_.resource_classes),
      device_model_(resources_.cluster().product().device),
      network_(make_network(resources_.most_resources(), options_)) {
  if (options_.strict) checker_.emplace(options_.names);
  if (options_.on_wire) {
    network_->watch([this](int resource, BytesPerSecond load) {
      if (const auto wire = resources_.wire_of(resource)) options_.on_wire(*wire, now(), load);
    });
  }
}

QueueId Executor::add_queue(Rank device) {
  const std::uint32_t index = queues_.take();
  if (!queues_[index]) queues_[index] = std::make_unique<Queue>();
  *queues_[index] = {QueueId{index}, device, queues_[index]->generation};
  return QueueId{index};
}

void Executor::append(QueueId id, Entry entry) {
  Queue& target = queue(id);
  target.entries.push_back(std::move(entry));
  if (target.phase == Phase::idle) wake_at(now(), target, Phase::running);
}

void Executor::at(Seconds time, std::function<void()> call) {
  const std::uint32_t id = calls_.take();
  calls_[id] = std::move(call);
  events_.add(time, {Event::Kind::call, id});
}

void Executor::hold(QueueId id, bool held) {
  Queue& target = queue(id);
  target.held = held;
  if (held || target.phase != Phase::idle || target.entries.empty()) return;
  wake_at(now(), target, Phase::running);
}

void Executor::clear(QueueId id) {
  Queue& target = queue(id);
  if (target.phase == Phase::waiting) flags_.erase(target.current.task.notify);
  drop_transfers(target);
  ++target.generation;
  target.phase = Phase::idle;
  target.held = false;
  target.entries.clear();
  if (std::exchange(target.failed, false)) {
    std::erase_if(failures_, [id](const Failure& failure) { return failure.queue == id; });
  }
}

void Executor::reset(NotifyId notify) {
  const auto flag = flags_.find(notify);
  if (flag != flags_.end() && flag->second.waiter == no_id) flags_.erase(flag);
}

void Executor::run(const std::function<bool()>& done) {
  do {
    if (resources_.routes().changes_with_time() && resources_.move_to(now())) reroute_flows();
    do {
      while (events_.has_due()) handle(events_.take_due());
      share_bandwidth();
    } while (events_.has_due());
    if (done && done()) return;
  } while (advance_clock());
}

/// False if nothing will ever happen again.
bool Executor::advance_clock() {
  Seconds next_event = events_.next_time([this](const Event& event) { return is_current(event); });
  if (network_transfers_ > 0) next_event = std::min(next_event, resources_.routes().next_change());
  const auto [time, ended] = network_->advance(next_event);
  if (time == never) return false;
  events_.advance_to(time);
  for (const std::uint32_t id : ended) {
    events_.add(time, {Event::Kind::end_transfer, id, ++transfers_[id].version});
  }
  return true;
}

void Executor::set_clock(Seconds time) {
  events_.restart(time);
  network_->set_clock(time);
}

bool Executor::is_current(const Event& event) const {
  switch (event.kind) {
    case Event::Kind::wake: return queues_[event.subject]->generation == event.detail;
    case Event::Kind::begin_posted:
    case Event::Kind::end_transfer: return transfers_[event.subject].version == event.detail;
    case Event::Kind::share: return share_deadline_ == std::bit_cast<Seconds>(event.detail);
    default: return true;
  }
}

void Executor::handle(const Event& event) {
  if (!is_current(event)) return;
  switch (event.kind) {
    case Event::Kind::wake: {
      Queue& woken = *queues_[event.subject];
      if (woken.phase != Phase::starting || perform(woken)) advance(woken);
      return;
    }
    case Event::Kind::raise: return raise(NotifyId{event.detail}, event.subject);
    case Event::Kind::begin_posted: return begin_posted(event.subject);
    case Event::Kind::end_transfer: return end_transfer(event.subject);
    case Event::Kind::share: return;  // `run` shares bandwidth at the end of every instant.
    case Event::Kind::call: {
      const std::function<void()> call = std::exchange(calls_[event.subject], {});
      calls_.release(event.subject);
      return call();
    }
  }
}

void Executor::wake_at(Seconds time, Queue& queue, Phase phase) {
  queue.phase = phase;
  events_.add(time, {Event::Kind::wake, static_cast<std::uint32_t>(queue.id), queue.generation});
}

void Executor::advance(Queue& queue) {
  queue.phase = Phase::running;
  while (fetch(queue) && perform(queue)) {
  }
}

/// Takes the next task, and returns true if it takes effect at this very instant.
bool Executor::fetch(Queue& queue) {
  while (!queue.entries.empty() && !queue.held && !queue.failed) {
    Entry& entry = queue.entries.front();
    queue.engine = entry.engine;
    const EngineCosts& costs = device_model_.costs(entry.engine);
    if (auto* const* source = std::get_if<TaskSource*>(&entry.work)) {
      if (!(*source)->next(queue.current)) {
        queue.entries.pop_front();
        continue;
      }
    } else if (const auto* submission = std::get_if<Submission>(&entry.work)) {
      queue.current = *submission;
      queue.entries.pop_front();
    } else {
      if (call_back(queue)) continue;
      return false;
    }

    const DeviceTask& task = queue.current.task;
    queue.times = {now(), std::max(now(), queue.current.issued)};
    Seconds takes_effect = queue.times.start;
    if (!queue.current.is_repeat) takes_effect += lane_time(costs, task.verb, queue.current.cores);
    if (task.peer != no_peer && task.verb != Verb::wait) {
      const Detour detour = queue.current.detour;
      if (task.peer != queue.hop.peer || detour != queue.hop.detour) {
        const Bundle* bundle = queue.current.bundle;
        const auto [from, to] =
            bundle != nullptr ? bundle->slowest : DevicePair{queue.device, task.peer};
        const Link link = resources_.cluster().link(from, to, detour);
        queue.hop = {task.peer,     detour, link.kind, link.posted, whole_ticks(link.latency),
                     link.bandwidth};
      }
      if (moves_data(task.verb) && !is_posted(queue)) takes_effect += queue.hop.latency;
    }
    if (events_.is_due(takes_effect)) return true;
    wake_at(takes_effect, queue, Phase::starting);
    return false;
  }
  queue.phase = Phase::idle;
  return false;
}

bool Executor::call_back(Queue& queue) {
  auto& callback = std::get<Callback>(queue.entries.front().work);
  if (!events_.is_due(callback.issued)) {
    wake_at(callback.issued, queue, Phase::running);
    return false;
  }
  const std::function<void()> call = std::move(callback.call);
  queue.entries.pop_front();
  const std::uint32_t generation = queue.generation;
  call();
  return queue.generation == generation;
}

bool Executor::perform(Queue& queue) {
  queue.phase = Phase::running;
  const DeviceTask& task = queue.current.task;
  if (resources_.routes().has_outages()) {
    const Fault* fault = resources_.routes().outage(queue.device, queue.device);
    if (fault != nullptr && events_.is_due(fault->down_at)) fail(queue, task, *fault);
  }
  if (queue.failed) return false;
  if (task.verb == Verb::wait) return wait(queue);
  if (!passes_checker(queue)) return false;
  return task.verb == Verb::signal ? signal(queue) : start_transfer(queue);
}

bool Executor::wait(Queue& queue) {
  const NotifyId notify = queue.current.task.notify;
  const auto [flag, is_down] =
      flags_.try_emplace(notify, Flag{static_cast<std::uint32_t>(queue.id)});
  if (is_down) {
    queue.phase = Phase::waiting;
    return false;
  }
  if (flag->second.waiter != no_id) {
    fail(queue, fmt::format("two queues of rank {} wait for one signal at once", queue.device),
         true);
    return false;
  }
  flags_.erase(flag);
  report(queue, now(), no_tag);
  return passes_checker(queue);
}

bool Executor::signal(Queue& queue) {
  const DeviceTask& task = queue.current.task;
  if (is_posted(queue) && channels_.contains(task.channel)) {
    post(queue);
    return true;
  }
  const Seconds arrival = now() + (task.peer == no_peer ? 0 : queue.hop.latency);
  if (const Fault* fault =
          resources_.routes().outage(queue.device, peer_or_self(queue), queue.current.detour);
      fault != nullptr && fault->down_at <= arrival) {
    // The signal will be lost. Treating it as a transfer makes the queue fail when it should
    // have arrived, and not already now.
    post(queue);
    return true;
  }
  events_.add(arrival,
              {Event::Kind::raise, queue.current.tag, static_cast<std::uint64_t>(task.notify)});
  report(queue, arrival, no_tag);
  return true;
}

void Executor::raise(NotifyId notify, Tag tag) {
  const auto flag = flags_.try_emplace(notify).first;
  const std::uint32_t waiter = flag->second.waiter;
  if (waiter == no_id) return;
  flags_.erase(flag);
  Queue& woken = *queues_[waiter];
  report(woken, now(), tag);
  woken.phase = Phase::running;
  if (!woken.failed && passes_checker(woken)) advance(woken);
}

bool Executor::passes_checker(Queue& queue) {
  if (!checker_) return true;
  const Submission& current = queue.current;
  const bool posted = current.task.verb != Verb::wait && is_posted(queue);
  verify::Finding finding =
      checker_->execute({queue.id, current.number, posted, current.commutes}, current.task);
  if (finding) fail(queue, std::move(*finding), true);
  return !queue.failed;
}

void Executor::report(const Queue& queue, Seconds end, Tag cause) const {
  if (!options_.on_task) return;
  const TaskTimes times{queue.times.ready, queue.times.start, end};
  options_.on_task({queue.id, queue.current.task, times, queue.current.tag, cause});
}

void Executor::fail(Queue& queue, std::string reason, bool violation) {
  if (std::exchange(queue.failed, true)) return;
  failures_.push_back({queue.id, std::move(reason), violation, now()});
  drop_transfers(queue);
}

void Executor::fail(Queue& queue, const DeviceTask& task, const Fault& fault) {
  const std::string with_peer =
      task.peer == no_peer || task.verb == Verb::wait
          ? ""
          : fmt::format(" {} rank {}", reads_remote(task.verb) ? "from" : "to", task.peer);
  std::string reason =
      fmt::format("{} went down at {:.3f} us, which stopped a {} of rank {}{}", describe(fault),
                  fault.down_at * 1e6, name(task.verb), queue.device, with_peer);
  if (!fault.is_of_a_rank()) {
    reason += "; " + resources_.routes().describe_partition(fault, queue.device, task.peer);
  }
  fail(queue, std::move(reason), false);
}

}  // namespace plait::sim
