#include "backend_npu/accurate_sum.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backend_npu/settings.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/scalar_reduce.hpp"
#include "core/fabric/call.hpp"
#include "core/text/words.hpp"

namespace plait::npu {
namespace {

constexpr Bytes short_float = sizeof(std::uint16_t);
// A piece of the data, which is a row for each rank, has up to this many elements.
constexpr Count elements_in_a_piece = 8 * MiB;
constexpr Count narrowest_row = 256;

void copy_async(const PlaitCall& call, void* to, Bytes to_offset, const void* from,
                Bytes from_offset, Bytes bytes,
                aclrtMemcpyKind kind = ACL_MEMCPY_DEVICE_TO_DEVICE) {
  if (bytes == 0) return;
  check_acl(
      aclrtMemcpyAsync(static_cast<char*>(to) + to_offset, bytes,
                       static_cast<const char*>(from) + from_offset, bytes, kind, call.stream),
      "aclrtMemcpyAsync");
}

PlaitCall moving(HcclCMDType op, const PlaitCall& sum, const Owned& from, const Owned& to,
                 Count width) {
  const bool states_twice = op == HCCL_CMD_ALLTOALL;
  return {.op = op,
          .type = sum.type,
          .count = width,
          .send = from.get(),
          .recv = to.get(),
          .recv_count = states_twice ? width : 0,
          .recv_type = states_twice ? sum.type : HcclDataType{},
          .comm = sum.comm,
          .stream = sum.stream};
}

}  // namespace

bool accumulates_in_fp32() {
  const std::string value = variable("PLAIT_ACCUMULATE");
  if (value.empty() || text::same_name(value, "native")) return false;
  if (text::same_name(value, "fp32")) return true;
  throw InputError(
      fmt::format("PLAIT_ACCUMULATE is {}, but must be one of native, fp32", text::quote(value)));
}

bool sums_short_floats(const PlaitCall& call) {
  return reduces(hccl::op_of(call)) && call.reduction == HCCL_REDUCE_SUM &&
         (call.type == HCCL_DATA_TYPE_FP16 || call.type == HCCL_DATA_TYPE_BFP16);
}

AccurateSum::AccurateSum(Rank rank, int ranks)
    : rank_(rank),
      ranks_(ranks),
      widest_(std::max(narrowest_row, std::bit_floor(elements_in_a_piece / ranks))),
      outgoing_(device_memory(ranks * widest_ * short_float)),
      incoming_(device_memory(ranks * widest_ * short_float)),
      staging_(pinned_memory(ranks * widest_ * short_float)) {}

void AccurateSum::enqueue(const PlaitCall& call, const Submit& submit) {
  const Op op = hccl::op_of(call);
  op == Op::allreduce || op == Op::reduce ? sum_whole(call, submit) : sum_shares(call, submit);
}

// A Job is never freed, and each width has plans of its own. Powers of two keep both few. The rest
// of a row is summed too, and dropped.
Count AccurateSum::width_for(Count wanted) const {
  return std::bit_ceil(std::clamp(wanted, narrowest_row, widest_));
}

void AccurateSum::sum_whole(const PlaitCall& call, const Submit& submit) {
  const bool gets_result = call.op == HCCL_CMD_ALLREDUCE || std::cmp_equal(call.root, rank_);
  for (Count done = 0; done < call.count;) {
    const Count width = width_for(divide_up(call.count - done, ranks_));
    const Count count = std::min(call.count - done, ranks_ * width);
    copy_async(call, outgoing_.get(), 0, call.send, done * short_float, count * short_float);
    sum_rows(call, width, submit);
    copy_async(call, outgoing_.get(), 0, staging_.get(), 0, width * short_float,
               ACL_MEMCPY_HOST_TO_DEVICE);
    submit(moving(HCCL_CMD_ALLGATHER, call, outgoing_, incoming_, width));
    if (gets_result) {
      copy_async(call, call.recv, done * short_float, incoming_.get(), 0, count * short_float);
    }
    done += count;
  }
}

void AccurateSum::sum_shares(const PlaitCall& call, const Submit& submit) {
  const Blocks shares = hccl::to_call(call, ranks_, rank_).input;
  const Bytes longest = shares.longest();
  for (Bytes done = 0; done < longest;) {
    const Bytes row = width_for((longest - done) / short_float) * short_float;
    const Blocks windows = shares.window(done, row);
    for (Rank rank = 0; rank < ranks_; ++rank) {
      const Slice window = windows.at(rank);
      copy_async(call, outgoing_.get(), rank * row, call.send, window.offset, window.length);
    }
    sum_rows(call, row / short_float, submit);
    copy_async(call, call.recv, done, staging_.get(), 0, windows.at(rank_).length,
               ACL_MEMCPY_HOST_TO_DEVICE);
    done += row;
  }
}

void AccurateSum::sum_rows(const PlaitCall& call, Count width, const Submit& submit) {
  submit(moving(HCCL_CMD_ALLTOALL, call, outgoing_, incoming_, width));
  copy_async(call, staging_.get(), 0, incoming_.get(), 0, ranks_ * width * short_float,
             ACL_MEMCPY_DEVICE_TO_HOST);
  const auto type = static_cast<DataType>(call.type);
  const Job wanted{type, static_cast<std::uint16_t*>(staging_.get()),
                   static_cast<std::size_t>(ranks_), width};
  Job& job = jobs_.try_emplace({type, width}, wanted).first->second;
  const auto run = [](void* argument) {
    const Job& it = *static_cast<const Job*>(argument);
    sum_rows_in_fp32(it.type, {it.rows, it.ranks * it.width}, it.width);
  };
  check_acl(aclrtLaunchHostFunc(call.stream, run, &job), "aclrtLaunchHostFunc");
}

}  // namespace plait::npu
