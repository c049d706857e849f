// A collective as a whole group sees it, and one rank's call of it.
#pragma once

#include <memory>
#include <vector>

#include "plait/slice.hpp"
#include "plait/types.hpp"

namespace plait {

/// A point-to-point message.
struct Message {
  Rank from = 0;
  Rank to = 0;
  Count count = 0;
};

/// Blocks and messages lie packed in their buffers, in order.
struct Collective {
  Op op = Op::allreduce;
  /// HCCL's count: one rank's share for allgather, reduce_scatter and scatter, what goes to one
  /// peer for alltoall, and otherwise the whole buffer.
  Count count = 0;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  Rank root = 0;
  /// For allgatherv and reduce_scatterv, each rank's share. For alltoallv and alltoallvc, a row for
  /// each sender, one after the other.
  std::vector<Count> counts{};
  /// For batch_sendrecv. A sendrecv without one sends `count` from the first rank to the last.
  std::vector<Message> messages{};
};

/// One end of a message: a send if the slice is input, and a receive if it is output.
struct Parcel {
  Rank peer = 0;
  Slice slice;
};

/// One rank's call, as an algorithm receives it.
struct Call {
  Op op = Op::allreduce;
  DataType type = DataType::fp32;
  ReduceOp reduction = ReduceOp::sum;
  Rank root = 0;
  /// A block for each rank in reduce_scatter(v), scatter and the alltoalls, and otherwise one. Off
  /// the root, scatter's blocks give lengths only. Broadcast has no input: it works on its output.
  Blocks input{Slice{Region::input}};
  /// A block for each rank in allgather(v) and the alltoalls, and otherwise one. Off the root,
  /// reduce must leave it alone.
  Blocks output{Slice{Region::output}};
  /// For alltoallvc: the bytes from rank i to rank j, at [i * size + j].
  std::shared_ptr<const std::vector<Bytes>> matrix{};
  /// For sendrecv and batch_sendrecv. Parcels between two ranks match in order.
  std::vector<Parcel> parcels{};
};

}  // namespace plait
