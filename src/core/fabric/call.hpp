// From a Collective to each rank's Call and buffers.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "plait/collective.hpp"
#include "plait/link.hpp"

namespace plait {

constexpr bool reduces(Op op) {
  return op == Op::allreduce || op == Op::reduce || op == Op::reduce_scatter ||
         op == Op::reduce_scatterv;
}
constexpr bool has_root(Op op) {
  return op == Op::broadcast || op == Op::reduce || op == Op::scatter;
}
constexpr bool is_point_to_point(Op op) { return op == Op::sendrecv || op == Op::batch_sendrecv; }
constexpr bool takes_counts(Op op) { return op >= Op::allgatherv && op <= Op::alltoallvc; }
/// Whether HCCL lets input and output share memory.
constexpr bool allows_in_place(Op op) {
  return op == Op::allreduce || op == Op::reduce || op == Op::allgather ||
         op == Op::reduce_scatter || op == Op::scatter;
}
/// The operators for which HCCL looks for symmetric memory.
constexpr bool uses_symmetric_memory(Op op) {
  return op == Op::allreduce || op == Op::allgather || op == Op::reduce_scatter ||
         op == Op::alltoall;
}
/// Whether a transfer may address the peer's output. A rank finds that at the offset which its own
/// output has in symmetric memory, and other operators' outputs may lie differently on each rank.
constexpr bool reaches_output(const Link& link, Op op) {
  return link.symmetric && (op == Op::allreduce || op == Op::allgather);
}

/// Gives each rank's Call of a collective. That takes constant time, unless the operator has counts
/// or messages for each rank.
class Calls {
 public:
  /// Throws InputError if the collective does not fit `ranks` ranks.
  Calls(const Collective& collective, int ranks);

  Call operator()(Rank rank) const;
  int ranks() const { return ranks_; }
  /// The whole buffer, as hccl_test counts it; for uneven alltoalls, the most that a rank sends.
  Bytes bytes() const;

 private:
  Call common_;
  int ranks_;
  Bytes share_;
  std::vector<std::vector<Parcel>> parcels_;
};

/// How much of its input and output a rank may touch.
struct BufferSizes {
  Bytes input = 0;
  Bytes output = 0;
};
BufferSizes buffer_sizes(const Call& call, Rank rank);

/// Where input and output start within the one buffer of an in-place call.
struct Overlay {
  Bytes input = 0;
  Bytes output = 0;
  Bytes size = 0;
};
/// Nothing for an operator that cannot run in place.
std::optional<Overlay> in_place_overlay(const Call& call, Rank rank);

}  // namespace plait
