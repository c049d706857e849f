#include "core/verify/race_checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "core/verify/range_map.hpp"
#include "core/verify/vector_clock.hpp"

namespace plait::verify {
namespace {

// A task that has run.
struct ExecutedTask {
  TaskContext context;
  DeviceTask task;
  // Its place in the order of execution, from 1.
  std::uint64_t serial = 0;
  // A queue whose clock knows this timestamp runs after the task. A posted write has none while it
  // is in flight, and then takes that of the wait which proves its arrival.
  std::optional<Timestamp> done{};

  bool is_posted_write() const { return context.posted && writes_remote(task.verb); }
};

enum class AccessKind : std::uint8_t { read, write, commuting_reduction };

struct Access {
  std::shared_ptr<const ExecutedTask> record;
  AccessKind kind = AccessKind::read;

  bool operator==(const Access&) const = default;
};

struct NotifyState {
  // The signaller's moment while the flag is raised, and otherwise null.
  Moment raised;
  ExecutedTask signal;
  ExecutedTask wait;
};

// Kept only for the channels of posted links.
struct ChannelState {
  ExecutedTask last_sent;
  ExecutedTask last_awaited;
  std::vector<std::shared_ptr<ExecutedTask>> in_flight;
};

bool has_finished(const ExecutedTask& earlier, const VectorClock& clock) {
  return earlier.serial == 0 || (earlier.done && clock.knows(*earlier.done));
}

bool is_lowered(const NotifyState& notify, const VectorClock& clock) {
  return !notify.raised && has_finished(notify.wait, clock);
}

bool is_ordered(const ExecutedTask& earlier, const ExecutedTask& later, const VectorClock& clock) {
  return has_finished(earlier, clock) || (earlier.is_posted_write() && later.is_posted_write() &&
                                          earlier.task.channel == later.task.channel);
}

// Whether two accesses to the same bytes may happen in either order.
bool compatible(const Access& a, const Access& b) {
  if (a.kind != b.kind || a.kind == AccessKind::write) return false;
  return a.kind == AccessKind::read || (a.record->task.type == b.record->task.type &&
                                        a.record->task.reduction == b.record->task.reduction);
}

bool overlaps_itself(const DeviceTask& task) {
  return task.to.region == task.from.region && task.to.offset < task.from.offset + task.length &&
         task.from.offset < task.to.offset + task.length;
}

std::string plain_task_name(const TaskContext& context, const DeviceTask& task) {
  return fmt::format("queue {}, task {} ({})", static_cast<std::uint32_t>(context.queue),
                     context.number, name(task.verb));
}

std::string plain_range_name(Address address, Bytes length) {
  return fmt::format("region {} [{}, {})", static_cast<std::uint32_t>(address.region),
                     address.offset, address.offset + length);
}

}  // namespace

struct RaceChecker::State {
  Names names;
  std::unordered_map<QueueId, VectorClock> clocks;
  // The clocks of removed queues. A new queue reuses one, so that the number of slots stays small.
  std::vector<VectorClock> retired;
  std::uint32_t slots = 0;
  // For each byte, the accesses that a later task could still race with.
  std::unordered_map<RegionId, RangeMap<std::vector<Access>>> regions;
  std::unordered_map<NotifyId, NotifyState> notifies;
  std::unordered_map<ChannelId, ChannelState> channels;
  std::uint64_t executed = 0;
  std::uint64_t unordered_reductions = 0;
  // The first thing wrong with the present task.
  Finding finding;

  std::string name_of(const ExecutedTask& record) const {
    return names.task(record.context, record.task);
  }
  Finding take_finding() { return std::exchange(finding, std::nullopt); }

  void report(std::string_view kind, const ExecutedTask& later, std::string_view relation,
              const ExecutedTask& earlier) {
    if (finding) return;
    finding = fmt::format("{}: {} {} {}", kind, name_of(later), relation, name_of(earlier));
  }

  VectorClock& clock_of(QueueId queue) {
    if (const auto found = clocks.find(queue); found != clocks.end()) return found->second;
    if (retired.empty()) retired.emplace_back(slots++);
    VectorClock& clock = clocks.emplace(queue, std::move(retired.back())).first->second;
    retired.pop_back();
    return clock;
  }

  Moment mark(VectorClock& clock) {
    Moment moment = std::make_shared<const VectorClock>(clock);
    clock.advance();
    if (clock.now().tick == std::numeric_limits<std::int32_t>::max()) clock.move_to(slots++);
    return moment;
  }

  void report_race(const Access& earlier, const ExecutedTask& later, Address address,
                   Bytes length) {
    if (finding) return;
    std::string_view relation = "is not ordered with";
    if (earlier.record->is_posted_write()) {
      relation = earlier.kind == AccessKind::read
                     ? "changes, before its acknowledgement, the source of"
                     : "does not wait for the arrival of";
    }
    report("race on " + names.range(address, length), later, relation, *earlier.record);
  }

  void touch(const Access& access, Address address, Bytes length, const VectorClock& clock) {
    const auto check_range = [&](Bytes begin, Bytes end, std::vector<Access>& accesses) {
      std::erase_if(accesses, [&](const Access& earlier) {
        if (earlier.record == access.record) return true;
        if (!is_ordered(*earlier.record, *access.record, clock)) {
          if (compatible(earlier, access)) {
            if (access.kind != AccessKind::read) ++unordered_reductions;
            return false;
          }
          report_race(earlier, *access.record, {address.region, begin}, end - begin);
        }
        // Forget the earlier access if every future race with it would also be a race with this
        // one.
        return access.kind == AccessKind::write || compatible(earlier, access);
      });
      accesses.push_back(access);
    };
    regions[address.region].update(address.offset, address.offset + length, check_range);
  }

  void move_data(const ExecutedTask& record, const VectorClock& clock) {
    const DeviceTask& task = record.task;
    if (task.length == 0 || (task.verb == Verb::copy && task.to == task.from)) return;
    if (overlaps_itself(task) && !finding) {
      finding = fmt::format("overlap: {} reads {} and writes {}", name_of(record),
                            names.range(task.from, task.length), names.range(task.to, task.length));
    }
    const auto kept = std::make_shared<ExecutedTask>(record);
    if (record.is_posted_write()) {
      kept->done.reset();
      channels[task.channel].in_flight.push_back(kept);
    }
    const AccessKind change = reduces(task.verb) && record.context.commutes
                                  ? AccessKind::commuting_reduction
                                  : AccessKind::write;
    if (task.from != outside) touch({kept, AccessKind::read}, task.from, task.length, clock);
    if (task.to != outside) touch({kept, change}, task.to, task.length, clock);
  }

  // The host puts a channel's work requests in the NIC's queue in the order in which it issues
  // them, and a device task only tells the NIC to send the next. So the tasks must run in that same
  // order.
  void check_channel_order(ExecutedTask& last, const ExecutedTask& record,
                           const VectorClock& clock) {
    if (!has_finished(last, clock)) {
      report("channel out of order", record, "is not ordered with", last);
    } else if (record.context.number < last.context.number) {
      report("channel out of order", record, "was issued before, but runs after", last);
    }
    last = record;
  }

  void raise(const ExecutedTask& record, VectorClock& clock) {
    NotifyState& notify = notifies[record.task.notify];
    if (!is_lowered(notify, clock)) {
      report("lost signal", record, "may raise a signal that is still raised by", notify.signal);
    }
    notify.signal = record;
    notify.raised = mark(clock);
  }

  void consume(const ExecutedTask& record, VectorClock& clock) {
    NotifyState& notify = notifies[record.task.notify];
    if (!has_finished(notify.wait, clock)) {
      report("stolen signal", record, "may consume the signal meant for", notify.wait);
    }
    notify.wait = record;
    // Only a lost signal, which has been reported, leaves a wait with nothing to consume.
    if (!notify.raised) return;
    if (notify.signal.context.posted && notify.signal.task.peer != no_peer) {
      ChannelState& channel = channels[notify.signal.task.channel];
      if (!has_finished(channel.last_awaited, clock)) {
        report("channel out of order", record, "is not ordered with", channel.last_awaited);
      }
      channel.last_awaited = record;
      std::erase_if(channel.in_flight, [&](const std::shared_ptr<ExecutedTask>& write) {
        if (write->serial < notify.signal.serial) write->done = clock.now();
        return write->done.has_value();
      });
    }
    clock.join(*std::exchange(notify.raised, nullptr));
  }

  std::string leftover(const ExecutedTask& record) const {
    return record.task.verb == Verb::signal
               ? "leftover signal: nothing waits for " + name_of(record)
               : "leftover write: nothing waits for the arrival of " + name_of(record);
  }
};

RaceChecker::RaceChecker(Names names) : state_(std::make_unique<State>()) {
  if (!names.task) names.task = plain_task_name;
  if (!names.range) names.range = plain_range_name;
  state_->names = std::move(names);
}

RaceChecker::~RaceChecker() = default;

Finding RaceChecker::execute(const TaskContext& context, const DeviceTask& task) {
  State& state = *state_;
  VectorClock& clock = state.clock_of(context.queue);
  const ExecutedTask record{context, task, ++state.executed, clock.now()};
  if (context.posted && task.peer != no_peer && task.verb != Verb::wait) {
    state.check_channel_order(state.channels[task.channel].last_sent, record, clock);
  }
  if (task.verb == Verb::signal) {
    state.raise(record, clock);
  } else if (task.verb == Verb::wait) {
    state.consume(record, clock);
  } else {
    state.move_data(record, clock);
  }
  return state.take_finding();
}

Finding RaceChecker::read(const TaskContext& context, Address from, Bytes length) {
  return execute(context, {.to = outside, .from = from, .length = length});
}

Finding RaceChecker::write(const TaskContext& context, Address to, Bytes length) {
  return execute(context, {.to = to, .from = outside, .length = length});
}

Moment RaceChecker::mark(QueueId queue) { return state_->mark(state_->clock_of(queue)); }

void RaceChecker::follow(QueueId queue, const Moment& moment) {
  if (moment) state_->clock_of(queue).join(*moment);
}

bool RaceChecker::is_after(QueueId queue, const Moment& moment) {
  return !moment || state_->clock_of(queue).knows(moment->now());
}

bool RaceChecker::can_raise(QueueId queue, NotifyId notify) {
  return is_lowered(state_->notifies[notify], state_->clock_of(queue));
}

void RaceChecker::remove_region(RegionId region) { state_->regions.erase(region); }

void RaceChecker::remove_queue(QueueId queue) {
  if (auto node = state_->clocks.extract(queue))
    state_->retired.push_back(std::move(node.mapped()));
}

Finding RaceChecker::remove_notify(NotifyId notify) {
  const auto node = state_->notifies.extract(notify);
  if (!node || !node.mapped().raised) return std::nullopt;
  return state_->leftover(node.mapped().signal);
}

Finding RaceChecker::remove_channel(ChannelId channel) {
  const auto node = state_->channels.extract(channel);
  if (!node || node.mapped().in_flight.empty()) return std::nullopt;
  return state_->leftover(*node.mapped().in_flight.front());
}

std::vector<std::string> RaceChecker::leftovers() const {
  std::vector<const ExecutedTask*> records;
  for (const auto& [id, notify] : state_->notifies) {
    if (notify.raised) records.push_back(&notify.signal);
  }
  for (const auto& [id, channel] : state_->channels) {
    if (!channel.in_flight.empty()) records.push_back(channel.in_flight.front().get());
  }
  std::ranges::sort(records, {}, [](const ExecutedTask* record) { return record->serial; });
  std::vector<std::string> findings;
  findings.reserve(records.size());
  for (const ExecutedTask* record : records) findings.push_back(state_->leftover(*record));
  return findings;
}

std::uint64_t RaceChecker::unordered_reductions() const { return state_->unordered_reductions; }

}  // namespace plait::verify
