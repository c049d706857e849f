#include "core/verify/lane_order.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/verify/rules.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

bool waits_for_a_lane(const Task& task) { return task.verb == Verb::wait && task.peer == no_peer; }

}  // namespace

LaneOrder::LaneOrder(Rank rank, int lanes) : rank_(rank), lanes_(lanes) {
  for (LaneProgress& lane : lanes_) lane.ticks.resize(lanes);
}

void LaneOrder::issue(std::uint64_t number, const Task& task) {
  LaneProgress& lane = state_of(task.lane);
  if (!lane.deferred.empty() || !can_run(task)) {
    lane.deferred.push_back({number, task});
    ++deferred_;
    return;
  }
  run({number, task});
  if (deferred_ > 0 && task.verb == Verb::signal && task.peer == no_peer) run_deferred();
}

void LaneOrder::finish() const {
  const IssuedTask* first_stuck = nullptr;
  for (const LaneProgress& lane : lanes_) {
    if (lane.deferred.empty()) continue;
    const IssuedTask& stuck = lane.deferred.front();
    if (first_stuck == nullptr || stuck.number < first_stuck->number) first_stuck = &stuck;
  }
  if (first_stuck != nullptr) fail(*first_stuck, "deadlock: no lane raises this signal in time");
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (lanes_[0].ticks[lane] < lanes_[lane].last.tick) {
      fail(lanes_[lane].last, "the lane is not joined: main can end before this task does");
    }
    for (const LaneSignal& flag : lanes_[lane].flags) {
      if (flag.raised) fail(flag.signal, "leftover signal: nothing waits for it");
    }
  }
}

LaneOrder::LaneSignal& LaneOrder::flag_of(const Task& task) {
  std::vector<LaneSignal>& flags = state_of(task.target).flags;
  const auto signal = static_cast<std::size_t>(task.signal);
  if (flags.size() <= signal) flags.resize(signal + 1);
  return flags[signal];
}

bool LaneOrder::can_run(const Task& task) {
  return !waits_for_a_lane(task) || flag_of(task).raised;
}

void LaneOrder::run(IssuedTask issued) {
  const Task& task = issued.task;
  LaneProgress& lane = state_of(task.lane);
  issued.tick = ++lane.ticks[static_cast<int>(task.lane)];
  lane.last = issued;
  if (issued.tick == 1 && task.lane != Lane::main && !waits_for_a_lane(task)) {
    fail(issued, "the lane is not forked: it must start by waiting for a signal from main");
  }
  if (task.peer != no_peer) return use_channel(issued, lane.ticks);
  if (moves_data(task.verb)) return;

  LaneSignal& flag = flag_of(task);
  if (task.verb == Verb::signal) {
    if (flag.raised || lane.ticks[static_cast<int>(task.target)] < flag.consumed_at) {
      fail(issued, "lost signal: it may still be raised by", &flag.signal);
    }
    flag.ticks = lane.ticks;
    flag.signal = issued;
  } else {
    for (std::size_t other = 0; other < lanes_.size(); ++other) {
      lane.ticks[other] = std::max(lane.ticks[other], flag.ticks[other]);
    }
    flag.consumed_at = issued.tick;
  }
  flag.raised = task.verb == Verb::signal;
}

void LaneOrder::run_deferred() {
  for (std::size_t before = 0; before != deferred_;) {
    before = deferred_;
    for (LaneProgress& lane : lanes_) {
      while (!lane.deferred.empty() && can_run(lane.deferred.front().task)) {
        run(lane.deferred.front());
        lane.deferred.pop_front();
        --deferred_;
      }
    }
  }
}

void LaneOrder::use_channel(const IssuedTask& issued, const Ticks& ticks) {
  ChannelUse& channel = channels_[issued.task.peer];
  if (ticks[static_cast<int>(channel.last.task.lane)] < channel.last.tick) {
    fail(issued, "two lanes use one channel at a time: this is not ordered with", &channel.last);
  }
  if (issued.number < channel.last.number) {
    fail(issued, "channel out of order: this is issued before, but runs after", &channel.last);
  }
  if (moves_data(issued.task.verb) && !channel.peer_ready) {
    fail(issued, "no signal from the peer has been awaited, so its scratch may still be in use");
  }
  channel.peer_ready |= issued.task.verb == Verb::wait;
  channel.last = issued;
}

void LaneOrder::fail(const IssuedTask& issued, std::string_view problem,
                     const IssuedTask* other) const {
  throw RuleViolation(
      fmt::format("{}: {}{}", locate(rank_, issued.number, issued.task), problem,
                  other != nullptr ? " " + locate(rank_, other->number, other->task) : ""));
}

}  // namespace plait::verify
