// Sums of bf16 and fp16 that are accumulated in fp32 and rounded once, for PLAIT_ACCUMULATE=fp32.
//
// Every primitive of the engines that libhccl.so has keeps its result in the operands' type, and
// none converts. So the operands are exchanged unreduced, and each rank's host adds up its part.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "backend_npu/owned.hpp"

namespace plait::npu {

/// Reads PLAIT_ACCUMULATE. Throws InputError for an unknown value.
bool accumulates_in_fp32();

/// Whether the call is a sum of bf16 or fp16.
bool sums_short_floats(const PlaitCall& call);

/// Serves one communicator. Its work is in stream order, so the caller is not held up.
class AccurateSum {
 public:
  /// Enqueues one of the AlltoAlls and AllGathers that a sum is made of.
  using Submit = std::function<void(const PlaitCall&)>;

  AccurateSum(Rank rank, int ranks);

  /// The call sums short floats, and its arguments are sound.
  void enqueue(const PlaitCall& call, const Submit& submit);

 private:
  /// The argument of a host function, which must outlive it.
  struct Job {
    DataType type;
    std::uint16_t* rows;
    std::size_t ranks;
    Count width;
  };

  Count width_for(Count wanted) const;
  void sum_whole(const PlaitCall& call, const Submit& submit);
  void sum_shares(const PlaitCall& call, const Submit& submit);
  /// Sends row r of `outgoing_` to rank r, and leaves the sum of this rank's rows in `staging_`.
  void sum_rows(const PlaitCall& call, Count width, const Submit& submit);

  Rank rank_;
  int ranks_;
  /// The most elements in a row. The three buffers have a row for each rank.
  Count widest_;
  Owned outgoing_;
  Owned incoming_;
  Owned staging_;
  std::map<std::pair<DataType, Count>, Job> jobs_;
};

}  // namespace plait::npu
