// LaneScope: lanes, forks and pipelines.
#include "core/fabric/lane_scope.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fabric/timing_fabric.hpp"

namespace plait {
namespace {

// A lane starts on its signal 0, and reports its end on the parent's signal of its own number.
constexpr Signal lane_start{0};

Signal end_of(int lane) { return static_cast<Signal>(lane); }

}  // namespace

LaneScope::LaneScope(Fabric& fabric, DataType type, ReduceOp reduction, Signals signals,
                     Order order)
    : fabric_(fabric),
      timing_(dynamic_cast<TimingFabric*>(&fabric)),
      type_(type),
      reduction_(reduction),
      signals_(signals),
      order_(order),
      lane_limit_(std::min(fabric.limits().lanes, signals_per_channel)) {}

LaneScope::LaneScope(LaneScope& parent, int lane, int lane_limit)
    : fabric_(parent.fabric_),
      timing_(parent.timing_),
      type_(parent.type_),
      reduction_(parent.reduction_),
      signals_(parent.signals_),
      order_(parent.order_),
      unforked_parent_(&parent),
      lane_(lane),
      first_spare_(lane + 1),
      lane_limit_(lane_limit),
      lanes_reached_(lane + 1) {}

Lane LaneScope::lane() {
  const auto own = static_cast<Lane>(lane_);
  if (LaneScope* parent = std::exchange(unforked_parent_, nullptr)) {
    fabric_.signal(parent->lane(), own, lane_start);
    fabric_.wait(own, lane_start);
  }
  return own;
}

void LaneScope::copy(const Operand& to, const Operand& from) {
  if (from.moves() || from.at(0).length > 0) fabric_.copy(lane(), to, from);
}

void LaneScope::reduce(const Operand& to, const Operand& from) {
  if (from.moves() || from.at(0).length > 0) fabric_.reduce(lane(), to, from);
}

void LaneScope::repeat(std::int64_t times, const std::function<void(Index)>& body) {
  if (times <= 0) return;
  if (timing_ != nullptr) return take_turns(static_cast<double>(times), [&] { body(times / 2); });
  lane();  // A fork must not repeat.
  fabric_.repeat(times, body);
}

void LaneScope::take_turns(double turns, const std::function<void()>& own_turn) {
  if (timing_ == nullptr) return own_turn();
  timing_->multiply(lane(), turns, own_turn);
}

void LaneScope::concurrently(std::span<const Branch> branches) {
  if (branches.empty()) return;
  const int first_spare = first_spare_;
  std::vector<int> forked;
  for (std::size_t next = 1; next < branches.size(); ++next) {
    const Branch& branch = branches[next - 1];
    // With no lane left, the branch runs here. That cannot deadlock, since every rank runs its
    // branches in the same order.
    if (first_spare_ == lane_limit_) {
      branch(*this);
      continue;
    }
    const int held_back = static_cast<int>(branches.size() - next) - 1;
    LaneScope child(*this, first_spare_, std::max(first_spare_ + 1, lane_limit_ - held_back));
    branch(child);
    if (child.unforked_parent_ != nullptr) continue;
    fabric_.signal(child.lane(), lane(), end_of(child.lane_));
    forked.push_back(child.lane_);
    first_spare_ = child.lanes_reached_;
    lanes_reached_ = std::max(lanes_reached_, first_spare_);
  }
  branches.back()(*this);
  for (const int child : forked) fabric_.wait(lane(), end_of(child));
  first_spare_ = first_spare;
}

void LaneScope::fan_out(int count, std::initializer_list<Work> stages) {
  const int last = count - 1;
  const Lane own = lane();
  const auto lane_at = [&](int position) {
    return position == last ? own : static_cast<Lane>(first_spare_ + position);
  };
  const auto issue = [&](int position, const Work& stage) {
    if (position == last) return stage(*this, last);
    LaneScope child(*this, first_spare_ + position, first_spare_ + position + 1);
    child.unforked_parent_ = nullptr;
    stage(child, position);
    if (&stage == &std::data(stages)[stages.size() - 1]) {
      fabric_.signal(child.lane(), own, end_of(child.lane_));
    }
  };
  const auto issue_lane = [&](int position) {
    for (const Work& stage : stages) issue(position, stage);
  };
  const bool forks_first = signals_ == Signals::spread || order_ == Order::by_stage;
  // With spread signals, each lane that has started starts another, so their number doubles in each
  // round.
  for (int position = 0; position < last; ++position) {
    const int round = static_cast<int>(std::bit_floor(static_cast<unsigned>(position + 1)));
    const bool by_sibling = signals_ == Signals::spread && position >= round;
    fabric_.signal(by_sibling ? lane_at(position - round) : own, lane_at(position), lane_start);
    fabric_.wait(lane_at(position), lane_start);
    if (!forks_first) issue_lane(position);
  }
  if (order_ == Order::by_stage) {
    for (const Work& stage : stages) {
      for (int position = 0; position < count; ++position) issue(position, stage);
    }
  } else {
    for (int position = forks_first ? 0 : last; position < count; ++position) issue_lane(position);
  }
  for (int child = first_spare_; child < first_spare_ + last; ++child)
    fabric_.wait(own, end_of(child));
  lanes_reached_ = std::max(lanes_reached_, first_spare_ + last);
}

void LaneScope::pipeline(int chunks, const std::vector<std::vector<Stage>>& tracks) {
  int tick = 0;
  int depth = 0;
  const auto is_due = [&](const Stage& stage) {
    return tick >= stage.lag && tick - stage.lag < chunks;
  };
  std::vector<Branch> branches;
  for (const std::vector<Stage>& track : tracks) {
    for (const Stage& stage : track) depth = std::max(depth, stage.lag);
    branches.emplace_back([&](LaneScope& scope) {
      for (const Stage& stage : track) {
        if (is_due(stage)) stage.run(scope, tick - stage.lag);
      }
    });
  }
  const auto run_tick = [&] {
    // Idle tracks at the end are dropped, so that the last one with work stays on this lane. That
    // saves a fork and a join.
    std::size_t count = tracks.size();
    while (order_ == Order::by_stage && count > 1 &&
           std::ranges::none_of(tracks[count - 1], is_due))
      --count;
    concurrently(std::span(branches).first(count));
  };
  while (chunks > 0 && tick < chunks + depth) {
    // All ticks take equally long from when the pipeline is full until the last chunk, which may be
    // short, enters. A TimingFabric may time one of them for all.
    const int alike = tick < depth ? 1 : chunks - 1 - tick;
    if (alike > 1 && timing_ != nullptr && timing_->prefers_samples()) {
      take_turns(alike, run_tick);
      tick += alike;
    } else {
      run_tick();
      ++tick;
    }
  }
}

}  // namespace plait
