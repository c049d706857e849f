// Products and 64-bit reductions, which no primitive offers. The operands travel to the host and
// back in stream order, so the caller is not held up.
#pragma once

#include <hccl/hccl_res.h>

#include <map>
#include <tuple>

#include "backend_npu/owned.hpp"

namespace plait::npu {

/// Whether the device's own reducer takes these.
bool device_reduces(DataType type, ReduceOp reduction);

/// Serves one lane. Lanes cannot share one, for they reach their reductions in no fixed order.
class HostReducer {
 public:
  explicit HostReducer(HcclComm comm);

  struct Work {
    DataType type;
    ReduceOp reduction;
    void* to;
    const void* from;
    Bytes bytes;
  };
  /// As if it were one task of `lane`, whose notify 0 it uses.
  void enqueue(ThreadHandle lane, const Work& work, std::uint32_t timeout);

 private:
  /// The argument of a host function, which must outlive it.
  struct Job {
    DataType type;
    ReduceOp reduction;
    Bytes bytes;
    std::byte* staging;
  };
  void enqueue_piece(const Work& piece);

  Owned staging_;
  std::map<std::tuple<DataType, ReduceOp, Bytes>, Job> jobs_;
  /// Declared last, so that it ends before what its tasks use.
  Owned stream_;
  ThreadHandle thread_ = 0;
};

}  // namespace plait::npu
