// The part of the Executor that hashes its state, so that period skipping can see it recur.
#include <bit>

#include "backend_sim/device/executor.hpp"

namespace plait::sim {

std::uint64_t Executor::fingerprint() const {
  const auto ahead = [this](Seconds time) {
    return std::bit_cast<std::uint64_t>(std::max(time, now()) - now());
  };
  // A transfer's id depends on what ran before, so it is hashed by what it does.
  const auto identity = [&](const Transfer& transfer) {
    const DeviceTask& task = transfer.record.task;
    std::uint64_t hash = mix(static_cast<std::uint64_t>(transfer.record.queue), task.length);
    hash = mix(mix(hash, static_cast<std::uint64_t>(task.verb)), ahead(transfer.earliest));
    return mix(mix(hash, static_cast<std::uint64_t>(task.channel)),
               static_cast<std::uint64_t>(task.notify));
  };

  // The parts are summed, because they are in no order.
  std::uint64_t sum = 0;
  events_.for_each([&](Seconds time, const Event& event) {
    if (!is_current(event)) return;
    std::uint64_t hash = mix(static_cast<std::uint64_t>(event.kind), ahead(time));
    if (event.kind == Event::Kind::begin_posted || event.kind == Event::Kind::end_transfer) {
      for (std::uint32_t id = event.subject; id != no_id; id = transfers_[id].next_on_channel) {
        hash = mix(hash, identity(transfers_[id]));
      }
    } else {
      hash = mix(hash, event.kind == Event::Kind::raise ? event.detail : event.subject);
    }
    sum += hash;
  });
  for (const auto& [notify, flag] : flags_) {
    sum += mix(scramble(static_cast<std::uint64_t>(notify)), flag.waiter);
  }
  for (std::uint32_t id = 0; id < queues_.size(); ++id) {
    sum += mix(mix(~std::uint64_t{0}, id), static_cast<std::uint64_t>(queues_[id]->phase));
  }
  return sum;
}

}  // namespace plait::sim
