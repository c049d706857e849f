#include "core/verify/rules.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <unordered_map>

#include "core/fabric/call.hpp"
#include "core/verify/lane_order.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

// How many iterations a quick check walks at each end of a repeat. If an iteration raises a signal
// more or less often than it waits for it, three are enough for a lost or missing signal to show.
constexpr std::int64_t iterations_at_each_end = 3;

bool have_equal_lengths(const Operand& a, const Operand& b) {
  if (a.blocks.longest() != b.blocks.longest()) return false;
  if (a.blocks.all_equal() && b.blocks.all_equal()) return true;
  return a.blocks.size() == b.blocks.size() && a.blocks.total() == b.blocks.total() &&
         a.index.stride == b.index.stride && a.index.first == b.index.first;
}

class RuleCheck {
 public:
  RuleCheck(const Hardware& hardware, Rank rank, const Call& call, int lanes)
      : hardware_(hardware), rank_(rank), call_(call), order_(rank, lanes), lane_signals_(lanes) {
    const BufferSizes sizes = buffer_sizes(call, rank);
    sizes_ = {sizes.input, sizes.output, hardware.limits.scratch};
  }

  void check(const Schedule& schedule, Depth depth) {
    works_in_input_ = schedule.works_in_input;
    for (const Passage& passage : schedule.passages) {
      const std::int64_t last_ones = passage.times - iterations_at_each_end;
      for (std::int64_t iteration = 0; iteration < passage.times; ++iteration) {
        if (depth == Depth::quick && iteration == iterations_at_each_end && iteration < last_ones &&
            order_.settled() && is_regular(passage)) {
          iteration = last_ones;
        }
        for (std::size_t position = 0; position < passage.body.size(); ++position) {
          task_ = passage.at(iteration, position);
          if (!task_.is_empty()) check_task(passage.body[position].peer != no_peer);
        }
      }
    }
    order_.finish();
  }

 private:
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> problem, Args&&... args) const {
    if (holds) return;
    throw RuleViolation(fmt::format("{}: {}", locate(rank_, number_, task_),
                                    fmt::format(problem, std::forward<Args>(args)...)));
  }

  Bytes size_of_region(Region region) const { return sizes_.at(static_cast<std::size_t>(region)); }

  bool fits(const Slice& slice) const {
    const Bytes size = size_of_region(slice.region);
    return slice.length <= size && slice.offset <= size - slice.length;
  }

  bool is_aligned(const Slice& slice) const {
    return (slice.offset | slice.length) % element_ == 0;
  }

  // Whether the middle of a repeat can be skipped: its peers stay the same, and each operand that
  // moves stays in bounds and aligned.
  bool is_regular(const Passage& passage) const {
    for (std::size_t position = 0; position < passage.body.size(); ++position) {
      const auto& [peer, to, from] = passage.motions[position];
      if (peer.moves()) return false;
      if (!to.moves() && !from.moves()) continue;
      if (passage.body[position].is_empty() || !have_equal_lengths(to, from)) return false;
      for (const Slice& extent : {to.blocks.extent(), from.blocks.extent()}) {
        if (!fits(extent)) return false;
        if (reduces(passage.body[position].verb) && !is_aligned(extent)) return false;
      }
    }
    return true;
  }

  // A peer that changes with the iteration may, by mistake, reach the value of no_peer. So
  // `has_peer` comes from the first iteration, and such a task is reported as naming a rank that
  // does not exist.
  void check_task(bool has_peer) {
    const int lane = static_cast<int>(std::max(task_.lane, task_.target));
    require(lane < hardware_.limits.lanes, "over budget: a rank has {} lanes",
            hardware_.limits.lanes);
    const Link* link = has_peer ? &link_to_peer() : nullptr;
    if (moves_data(task_.verb)) {
      check_operands();
      if (task_.verb != Verb::copy && task_.verb != Verb::reduce) check_transfer(link);
    } else {
      count_signal();
    }
    order_.issue(number_++, task_);
  }

  const Link& link_to_peer() {
    if (const auto found = links_.find(task_.peer); found != links_.end()) return found->second;
    require(task_.peer >= 0 && task_.peer < hardware_.ranks, "there are only ranks 0 to {}",
            hardware_.ranks - 1);
    require(task_.peer != rank_, "a rank has no channel to itself");
    const Link& link = links_[task_.peer] = hardware_.link(rank_, task_.peer);
    check_signal_budget();
    return link;
  }

  void check_operands() const {
    const Slice& to = task_.to;
    const Slice& from = task_.from;
    require(to.length == from.length, "the operands differ in length");
    require(to.region != Region::input || works_in_input_, "input must not be written");
    for (const Slice& slice : {to, from}) {
      if (fits(slice)) continue;
      require(false, "out of bounds: {} lies outside the {} bytes of that buffer", describe(slice),
              size_of_region(slice.region));
    }
    if (reduces(task_.verb)) {
      require(is_aligned(to) && is_aligned(from), "a reduction takes whole elements of {} bytes",
              element_);
    }
    if (task_.peer == no_peer && to.region == from.region) {
      require(to.end() <= from.offset || from.end() <= to.offset ||
                  (task_.verb == Verb::copy && to == from),
              "the operands overlap");
    }
  }

  void check_transfer(const Link* link) const {
    require(link != nullptr, "there are only ranks 0 to {}", hardware_.ranks - 1);
    const bool writes = writes_remote(task_.verb);
    const std::string_view kind = name(link->kind);
    const Region remote = (writes ? task_.to : task_.from).region;
    const bool is_reachable = remote == Region::input ? link->symmetric && works_in_input_
                                                      : reaches_output(*link, call_.op);
    require(remote == Region::scratch || is_reachable, "only a peer's scratch can be addressed");
    require(writes || link->reads, "the {} link has no reads", kind);
    require(!link->scratch_only || (writes ? task_.from : task_.to).region == Region::scratch,
            "over {}, the local operand must lie in scratch", kind);
    if (reduces(task_.verb) && !link->reduces(call_.type, call_.reduction)) {
      require(false, "the {} link cannot take the {} of {} in flight", kind, name(call_.reduction),
              name(call_.type));
    }
  }

  void count_signal() {
    const int needed = static_cast<int>(task_.signal) + 1;
    int& reserved =
        task_.peer == no_peer ? lane_signals_[static_cast<int>(task_.target)] : channel_signals_;
    if (needed <= reserved) return;
    require(needed <= signals_per_channel, "over budget: a lane or channel has {} signals",
            signals_per_channel);
    reserved = needed;
    of_all_lanes_ = std::accumulate(lane_signals_.begin(), lane_signals_.end(), 0);
    check_signal_budget();
  }

  void check_signal_budget() const {
    const auto channels = static_cast<std::int64_t>(links_.size());
    require(channels * channel_signals_ + of_all_lanes_ <= hardware_.limits.signals,
            "over budget: {} channels of {} signals, and {} for lanes, exceed the device's {}",
            channels, channel_signals_, of_all_lanes_, hardware_.limits.signals);
  }

  const Hardware& hardware_;
  Rank rank_;
  const Call& call_;
  Bytes element_ = size_of(call_.type);
  std::array<Bytes, 3> sizes_{};
  LaneOrder order_;
  std::unordered_map<Rank, Link> links_;
  std::vector<int> lane_signals_;
  int of_all_lanes_ = 0;
  int channel_signals_ = 0;
  bool works_in_input_ = false;
  Task task_;
  std::uint64_t number_ = 0;
};

}  // namespace

void check_rules(const Hardware& hardware, Rank rank, const Call& call, const Schedule& schedule,
                 Depth depth) {
  const int lanes = schedule.lanes();
  try {
    RuleCheck(hardware, rank, call, lanes).check(schedule, depth);
  } catch (const RuleViolation&) {
    if (depth == Depth::every_iteration) throw;
    // Check again in full. The skipped iterations may supply an order that seemed to be missing,
    // and if the error is real, its task's number must count them.
    RuleCheck(hardware, rank, call, lanes).check(schedule, Depth::every_iteration);
  }
}

std::string locate(Rank rank, std::uint64_t number, const Task& task) {
  return fmt::format("rank {}, lane {}, task {} ({})", rank, static_cast<int>(task.lane), number,
                     describe(task));
}

}  // namespace plait::verify
