#include "core/verify/semantics.hpp"

#include <fmt/core.h>

#include <map>

#include "plait/error.hpp"

namespace plait::verify {
namespace {

// The send that matches the receiver's `nth` receive from this sender, or an empty one.
Slice nth_send(const Call& sender, Rank receiver, int nth) {
  for (const auto& [peer, slice] : sender.parcels) {
    if (peer == receiver && slice.region == Region::input && nth-- == 0) return slice;
  }
  return {};
}

}  // namespace

std::vector<Share> shares_of(std::span<const Call> calls, Rank rank) {
  const Call& call = calls[rank];
  const auto ranks = static_cast<int>(calls.size());
  std::vector<Share> shares;
  const auto add = [&](const Slice& output, Rank source, const Slice& input) {
    if (output.length != input.length) {
      throw InputError(fmt::format("rank {} expects {} bytes from rank {}, which gives {}", rank,
                                   output.length, source == no_peer ? rank : source, input.length));
    }
    if (output.length > 0) shares.push_back({output, source, input.offset});
  };
  switch (call.op) {
    case Op::reduce:
      if (rank != call.root) break;
      [[fallthrough]];
    case Op::allreduce: add(call.output.at(0), no_peer, call.input.at(0)); break;
    case Op::reduce_scatter:
    case Op::reduce_scatterv: add(call.output.at(0), no_peer, call.input.at(rank)); break;
    case Op::broadcast: add(call.output.at(0), call.root, calls[call.root].output.at(0)); break;
    case Op::scatter: add(call.output.at(0), call.root, calls[call.root].input.at(rank)); break;
    case Op::allgather:
    case Op::allgatherv:
      for (Rank from = 0; from < ranks; ++from) {
        add(call.output.at(from), from, calls[from].input.at(0));
      }
      break;
    case Op::alltoall:
    case Op::alltoallv:
    case Op::alltoallvc:
      for (Rank from = 0; from < ranks; ++from) {
        add(call.output.at(from), from, calls[from].input.at(rank));
      }
      break;
    case Op::sendrecv:
    case Op::batch_sendrecv: {
      std::map<Rank, int> received;
      for (const auto& [from, slice] : call.parcels) {
        if (slice.region != Region::output) continue;
        add(slice, from, nth_send(calls[from], rank, received[from]++));
      }
      break;
    }
    case Op::barrier: break;
  }
  return shares;
}

}  // namespace plait::verify
