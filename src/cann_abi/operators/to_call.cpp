// From the arguments of an operator to the Call that an algorithm receives.
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "cann_abi/operators/arguments.hpp"
#include "core/fabric/call.hpp"

namespace plait::hccl {
namespace {

struct Operator {
  HcclCMDType command;
  Op op;
  std::string_view function;
};

constexpr std::array<Operator, 15> operators{{
    {HCCL_CMD_ALLREDUCE, Op::allreduce, "HcclAllReduce"},
    {HCCL_CMD_ALLGATHER, Op::allgather, "HcclAllGather"},
    {HCCL_CMD_REDUCE_SCATTER, Op::reduce_scatter, "HcclReduceScatter"},
    {HCCL_CMD_BROADCAST, Op::broadcast, "HcclBroadcast"},
    {HCCL_CMD_REDUCE, Op::reduce, "HcclReduce"},
    {HCCL_CMD_SCATTER, Op::scatter, "HcclScatter"},
    {HCCL_CMD_ALLTOALL, Op::alltoall, "HcclAlltoAll"},
    {HCCL_CMD_SEND, Op::sendrecv, "HcclSend"},
    {HCCL_CMD_RECEIVE, Op::sendrecv, "HcclRecv"},
    {HCCL_CMD_ALLGATHER_V, Op::allgatherv, "HcclAllGatherV"},
    {HCCL_CMD_REDUCE_SCATTER_V, Op::reduce_scatterv, "HcclReduceScatterV"},
    {HCCL_CMD_ALLTOALLV, Op::alltoallv, "HcclAlltoAllV"},
    {HCCL_CMD_ALLTOALLVC, Op::alltoallvc, "HcclAlltoAllVC"},
    {HCCL_CMD_BATCH_SEND_RECV, Op::batch_sendrecv, "HcclBatchSendRecv"},
    {HCCL_CMD_BARRIER, Op::barrier, "HcclBarrier"},
}};

const Operator& operator_of(const PlaitCall& call) {
  const auto* found = std::ranges::find(operators, call.op, &Operator::command);
  if (found == operators.end()) throw HcclError(HCCL_E_PARA, "the call names no operator");
  return *found;
}

Bytes element_size(HcclDataType type) { return size_of(static_cast<DataType>(type)); }

Blocks displaced(Region region, const std::uint64_t* counts, const std::uint64_t* displs, int ranks,
                 Bytes element) {
  std::vector<Slice> slices;
  slices.reserve(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    const Bytes offset = counts[rank] == 0 ? 0 : displs[rank] * element;
    slices.push_back({region, offset, counts[rank] * element});
  }
  return Blocks(std::move(slices));
}

std::vector<Parcel> batch_parcels(const PlaitCall& call) {
  const Bases bases = bases_of(call);
  std::vector<Parcel> parcels;
  for (const HcclSendRecvItem& item : std::span(call.items, call.item_count)) {
    if (item.count == 0) continue;
    const bool sends = item.sendRecvType == HCCL_SEND;
    const Bytes offset = reinterpret_cast<std::uintptr_t>(item.buf) -
                         reinterpret_cast<std::uintptr_t>(sends ? bases.input : bases.output);
    parcels.push_back({static_cast<Rank>(item.remoteRank),
                       {sends ? Region::input : Region::output, offset,
                        item.count * element_size(item.dataType)}});
  }
  return parcels;
}

}  // namespace

Op op_of(const PlaitCall& call) { return operator_of(call).op; }

std::string_view function_name(const PlaitCall& call) { return operator_of(call).function; }

Bases bases_of(const PlaitCall& call) {
  Bases bases{static_cast<char*>(const_cast<void*>(call.send)), static_cast<char*>(call.recv)};
  for (const HcclSendRecvItem& item : std::span(call.items, call.item_count)) {
    if (item.count == 0) continue;
    char*& lowest = item.sendRecvType == HCCL_SEND ? bases.input : bases.output;
    char* const buffer = static_cast<char*>(item.buf);
    if (lowest == nullptr || std::less<>()(buffer, lowest)) lowest = buffer;
  }
  return bases;
}

Call to_call(const PlaitCall& call, int ranks, Rank rank) {
  const Op op = op_of(call);
  const auto type = static_cast<DataType>(call.type);
  const auto reduction = static_cast<ReduceOp>(call.reduction);
  const Bytes element = size_of(type);
  const Slice input{Region::input, 0, call.count * element};
  const Slice output{Region::output, 0, call.count * element};
  Call result{.op = op, .type = type, .reduction = reduction};
  switch (op) {
    case Op::sendrecv:
      result.parcels = {{static_cast<Rank>(call.root), call.op == HCCL_CMD_SEND ? input : output}};
      return result;
    case Op::batch_sendrecv: result.parcels = batch_parcels(call); return result;
    case Op::allgatherv:
      result.input = input;
      result.output = displaced(Region::output, call.recv_counts, call.recv_displs, ranks, element);
      return result;
    case Op::reduce_scatterv:
      result.input = displaced(Region::input, call.send_counts, call.send_displs, ranks, element);
      result.output = output;
      return result;
    case Op::alltoallv:
      // Peers may describe the same bytes with different types, and must still cut them alike.
      result.type = DataType::int8;
      result.input = displaced(Region::input, call.send_counts, call.send_displs, ranks, element);
      result.output = displaced(Region::output, call.recv_counts, call.recv_displs, ranks,
                                element_size(call.recv_type));
      return result;
    default: break;
  }
  Collective collective{op, call.count, type, reduction, static_cast<Rank>(call.root)};
  if (op == Op::alltoallvc) {
    collective.counts.assign(call.send_counts, call.send_counts + std::int64_t{ranks} * ranks);
  }
  return Calls(collective, ranks)(rank);
}

}  // namespace plait::hccl
