// HCCL's rules for the arguments of its operators. libhccl.so and the virtual CANN's version of the
// vendor's library both link this, so that they accept and refuse the same calls.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cann_abi/announce.h"
#include "core/topology/product.hpp"
#include "plait/collective.hpp"
#include "plait/error.hpp"

namespace plait::hccl {

/// An error that names the HcclResult which the C interface is to return for it.
class HcclError : public Error {
 public:
  HcclError(HcclResult result, const std::string& message) : Error(message), result_(result) {}
  HcclResult result() const { return result_; }

 private:
  HcclResult result_;
};

/// The rank that makes a call, and what the rules need to know of its communicator.
struct Caller {
  Rank rank = 0;
  int ranks = 1;
  Chip chip{};
  int servers = 1;
  bool equal_servers = true;
};

/// Send and Recv are both Op::sendrecv.
Op op_of(const PlaitCall& call);
/// As "HcclAllReduce".
std::string_view function_name(const PlaitCall& call);

/// The number of entries in each of the call's arrays of counts and displacements.
inline std::size_t array_length(const PlaitCall& call, int ranks) {
  const auto size = static_cast<std::size_t>(ranks);
  return call.op == HCCL_CMD_ALLTOALLVC ? size * size : size;
}

/// Whether the call's count is 0. HCCL lets such a call succeed before it checks anything, even the
/// communicator.
bool has_no_count(const PlaitCall& call);
/// Throws HcclError if the communicator or the stream is null.
void check_handles(const PlaitCall& call);
/// Throws HcclError for a call that HCCL refuses. Returns false if no rank has anything to move, so
/// that the call succeeds without meeting its peers. Allocates only to throw.
bool check_arguments(const PlaitCall& call, const Caller& caller);

/// The addresses that a Call's input and output offsets count from.
struct Bases {
  char* input = nullptr;
  char* output = nullptr;
};
/// These two take a call that has passed its checks.
Bases bases_of(const PlaitCall& call);
Call to_call(const PlaitCall& call, int ranks, Rank rank);

/// Where entry_points.cpp sends every operator but Barrier. Each library that links it defines
/// this.
HcclResult submit(const PlaitCall& call) noexcept;

}  // namespace plait::hccl
