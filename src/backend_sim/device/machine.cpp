#include "backend_sim/device/machine.hpp"

#include <utility>

#include "backend_sim/device/executor.hpp"

namespace plait::sim {

Machine::Machine(Cluster cluster, MachineOptions options)
    : executor_(std::make_unique<Executor>(std::move(cluster), std::move(options))) {}

Machine::~Machine() = default;

RegionId Machine::add_region(Rank device, Bytes size, std::byte* data) {
  return executor_->memory_.add(device, size, data);
}

RegionId Machine::add_scratch(Rank device, Bytes size) {
  return executor_->memory_.add_paged(device, size);
}

void Machine::remove_region(RegionId region) {
  executor_->memory_.remove(region);
  if (checker() != nullptr) checker()->remove_region(region);
}

QueueId Machine::add_queue(Rank device) { return executor_->add_queue(device); }

void Machine::remove_queue(QueueId queue) {
  clear(queue);
  // The checker may still name the queue in a finding, so a strict machine never reuses its id.
  if (checker() != nullptr) return checker()->remove_queue(queue);
  executor_->queues_.release(static_cast<std::uint32_t>(queue));
}

void Machine::submit(QueueId queue, const Submission& submission, Engine engine) {
  executor_->append(queue, {submission, engine});
}

void Machine::submit(QueueId queue, const DeviceTask& task, Engine engine, Seconds issued) {
  submit(queue, {task, issued, no_tag, executor_->tasks_numbered_++}, engine);
}

void Machine::submit(QueueId queue, TaskSource& source, Engine engine) {
  executor_->append(queue, {&source, engine});
}

void Machine::submit(QueueId queue, std::function<void()> reached, Seconds issued) {
  executor_->append(queue, {Executor::Callback{std::move(reached), issued}});
}

void Machine::at(Seconds time, std::function<void()> call) { executor_->at(time, std::move(call)); }

void Machine::hold(QueueId queue, bool held) { executor_->hold(queue, held); }

void Machine::clear(QueueId queue) { executor_->clear(queue); }

void Machine::reset(NotifyId notify) { executor_->reset(notify); }

void Machine::run(const std::function<bool()>& done) { executor_->run(done); }

Seconds Machine::now() const { return executor_->now(); }

void Machine::set_clock(Seconds time) { executor_->set_clock(time); }

bool Machine::idle(QueueId queue) const {
  const Executor::Queue& state = executor_->queue(queue);
  return state.phase == Executor::Phase::idle && state.entries.empty() && !state.failed;
}

std::vector<Stall> Machine::stalls() const {
  std::vector<Stall> stalls;
  for (std::uint32_t index = 0; index < executor_->queues_.size(); ++index) {
    const Executor::Queue& queue = *executor_->queues_[index];
    if (queue.phase != Executor::Phase::waiting || queue.failed) continue;
    stalls.push_back({queue.id, queue.current.task, queue.times.start, queue.current.tag});
  }
  return stalls;
}

std::optional<std::string> Machine::failure(QueueId queue) const {
  for (const Failure& failure : failures()) {
    if (failure.queue == queue) return failure.reason;
  }
  return std::nullopt;
}

const std::vector<Failure>& Machine::failures() const { return executor_->failures_; }

std::uint64_t Machine::fingerprint() const { return executor_->fingerprint(); }

verify::RaceChecker* Machine::checker() {
  return executor_->checker_ ? &*executor_->checker_ : nullptr;
}

std::vector<Seconds> Machine::busy_times() const { return executor_->network_->busy_times(); }

std::vector<WireTime> Machine::by_wire(std::span<const Seconds> busy_times) const {
  return executor_->resources_.by_wire(busy_times);
}

SharingEffort Machine::sharing_effort() const { return executor_->network_->effort(); }

}  // namespace plait::sim
