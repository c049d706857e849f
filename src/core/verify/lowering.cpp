#include "core/verify/lowering.hpp"

#include <fmt/core.h>

#include <utility>

#include "plait/error.hpp"

namespace plait::verify {
namespace {

// The id of a notify or a channel. From the highest bit: the communicator (15 bits), whether
// `other` is a lane (1), the rank that owns it (20), the peer or lane `other` (20), and the signal
// (8).
std::uint64_t pack_id(std::uint64_t communicator, bool is_lane, std::uint64_t owner,
                      std::uint64_t other, Signal signal) {
  return communicator << 49 | std::uint64_t{is_lane} << 48 | owner << 28 | other << 8 |
         static_cast<std::uint64_t>(signal);
}

Address address_of(const Placement& placement, const Slice& slice) {
  const Address& base = slice.region == Region::input    ? placement.input
                        : slice.region == Region::output ? placement.output
                                                         : placement.scratch;
  return {base.region, base.offset + slice.offset};
}

}  // namespace

Lowering::Lowering(std::vector<Placement> ranks, DataType type, ReduceOp reduction,
                   int communicator)
    : ranks_(std::move(ranks)), type_(type), reduction_(reduction), communicator_(communicator) {
  if (ranks_.size() > most_ranks || communicator < 0 || communicator >= most_communicators) {
    throw Unsupported(fmt::format("a machine holds at most {} communicators of {} ranks",
                                  most_communicators, most_ranks));
  }
}

DeviceTask Lowering::operator()(Rank rank, const Task& task) const {
  DeviceTask lowered{task.verb, type_, reduction_};
  if (task.peer != no_peer) {
    lowered.peer = ranks_[task.peer].device;
    lowered.channel = ChannelId{pack_id(communicator_, false, rank, task.peer, {})};
  }
  if (moves_data(task.verb)) {
    lowered.to = address_of(ranks_[writes_remote(task.verb) ? task.peer : rank], task.to);
    lowered.from = address_of(ranks_[reads_remote(task.verb) ? task.peer : rank], task.from);
    lowered.length = std::min(task.to.length, task.from.length);
  } else if (task.peer == no_peer) {
    const auto lane = static_cast<std::uint64_t>(task.target);
    lowered.notify = NotifyId{pack_id(communicator_, true, rank, lane, task.signal)};
  } else if (task.verb == Verb::signal) {
    lowered.notify = NotifyId{pack_id(communicator_, false, task.peer, rank, task.signal)};
  } else {
    lowered.notify = NotifyId{pack_id(communicator_, false, rank, task.peer, task.signal)};
  }
  return lowered;
}

}  // namespace plait::verify
