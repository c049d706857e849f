#include "cann_abi/operators/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/base/enums.hpp"
#include "core/fabric/call.hpp"

namespace plait::hccl {
namespace {

constexpr Count largest_count = 0x7FFFFFFFF;

template <class... Args>
[[noreturn]] void refuse(HcclResult result, fmt::format_string<Args...> format, Args&&... args) {
  throw HcclError(result, fmt::format(format, std::forward<Args>(args)...));
}

void need(const void* pointer, std::string_view what) {
  if (pointer == nullptr) refuse(HCCL_E_PTR, "{} is null", what);
}

void check_count(Count count) {
  if (count > largest_count) {
    refuse(HCCL_E_PARA, "count {} is above the largest, {}", count, largest_count);
  }
}

void check_rank(std::uint32_t rank, std::string_view role, const Caller& caller) {
  if (rank >= static_cast<std::uint32_t>(caller.ranks)) {
    refuse(HCCL_E_PARA, "{} {} is not among the communicator's {} ranks", role, rank, caller.ranks);
  }
}

/// Returns whether any count is above 0.
bool check_counts(const std::uint64_t* counts, std::size_t size) {
  need(counts, "an array of counts");
  const Count largest = *std::max_element(counts, counts + size);
  check_count(largest);
  return largest > 0;
}

bool check_blocks(const std::uint64_t* counts, const std::uint64_t* displs, const Caller& caller) {
  const bool any = check_counts(counts, caller.ranks);
  need(displs, "an array of displacements");
  for (Rank rank = 0; rank < caller.ranks; ++rank) {
    if (counts[rank] > 0 && displs[rank] >= unlimited_scratch / 16) {
      refuse(HCCL_E_PARA, "displacement {} for rank {} is beyond any memory", displs[rank], rank);
    }
  }
  return any;
}

DataType check_type(HcclDataType value, Chip chip) {
  const auto type = static_cast<DataType>(value);
  if (static_cast<int>(type) != static_cast<int>(value) ||
      std::ranges::find(all_data_types, type) == all_data_types.end()) {
    refuse(HCCL_E_NOT_SUPPORT, "{} is not a data type", static_cast<int>(value));
  }
  const ChipTraits::Arguments& rules = traits_of(chip).arguments;
  const bool absent = (type == DataType::int128 && !rules.moves_int128) ||
                      (type > DataType::int128 && !rules.moves_8_bit_floats) ||
                      (type == DataType::bf16 && !rules.moves_bf16);
  if (absent) refuse(HCCL_E_NOT_SUPPORT, "this product has no {}", name(type));
  return type;
}

bool product_reduces(DataType type, ReduceOp reduction, Op op, Chip chip) {
  if (traits_of(chip).arithmetic.reduces_every_type) return is_reducible(type);
  const ChipTraits::Arguments& rules = traits_of(chip).arguments;
  const bool uneven = op == Op::reduce_scatterv;
  if (reduction == ReduceOp::prod && uneven && !rules.reduce_scatterv_takes_prod) return false;
  switch (type) {
    case DataType::int8:
    case DataType::int32:
    case DataType::fp16:
    case DataType::fp32: return true;
    case DataType::int16:
    case DataType::bf16: return rules.reduces_int16_and_bf16 && reduction != ReduceOp::prod;
    case DataType::int64: return !uneven || rules.reduce_scatterv_takes_int64;
    case DataType::uint64:
    case DataType::fp64: return rules.reduces_uint64_and_fp64 && !uneven;
    default: return false;
  }
}

void check_reduction(const PlaitCall& call, DataType type, Chip chip) {
  if (static_cast<unsigned>(call.reduction) > HCCL_REDUCE_MIN) {
    refuse(HCCL_E_NOT_SUPPORT, "{} is not a reduction", static_cast<int>(call.reduction));
  }
  const auto reduction = static_cast<ReduceOp>(call.reduction);
  if (!product_reduces(type, reduction, op_of(call), chip)) {
    refuse(HCCL_E_NOT_SUPPORT, "this product has no {} of {}", name(reduction), name(type));
  }
  for (const void* buffer : {call.send, static_cast<const void*>(call.recv)}) {
    if (reinterpret_cast<std::uintptr_t>(buffer) % size_of(type) != 0) {
      refuse(HCCL_E_PARA, "buffer {} is not aligned for {}", buffer, name(type));
    }
  }
}

void check_operator_exists(Op op, const Caller& caller) {
  const ChipTraits& chip = traits_of(caller.chip);
  const bool has_shares = op == Op::allgatherv || op == Op::reduce_scatterv;
  const UnevenShares offered = has_shares ? chip.arguments.uneven_shares : UnevenShares::anywhere;
  if (offered == UnevenShares::nowhere ||
      (op == Op::alltoallvc && !chip.arguments.has_alltoallvc)) {
    refuse(HCCL_E_NOT_SUPPORT, "{} lacks this operator", chip.names.full);
  }
  if (offered == UnevenShares::on_equal_servers && !caller.equal_servers) {
    refuse(HCCL_E_NOT_SUPPORT, "on {} this operator needs as many ranks on each server",
           chip.names.full);
  }
  if (offered == UnevenShares::on_one_server && caller.servers > 1) {
    refuse(HCCL_E_NOT_SUPPORT, "on {} this operator needs all ranks on one server",
           chip.names.full);
  }
}

void check_apart(const PlaitCall& call) {
  if (call.send != nullptr && call.send == call.recv) {
    refuse(HCCL_E_PARA, "sendBuf and recvBuf are the same, and this operator cannot run in place");
  }
}

/// AllGatherV and ReduceScatterV, which mirror each other.
bool check_shares(const PlaitCall& call, const Caller& caller) {
  const bool gathers = call.op == HCCL_CMD_ALLGATHER_V;
  const std::uint64_t* counts = gathers ? call.recv_counts : call.send_counts;
  const bool any = check_blocks(counts, gathers ? call.recv_displs : call.send_displs, caller);
  if (call.count != counts[caller.rank]) {
    refuse(HCCL_E_PARA, "rank {} passes count {}, but its entry among the counts is {}",
           caller.rank, call.count, counts[caller.rank]);
  }
  if (!any) return false;
  if (!gathers || call.count > 0) need(call.send, "sendBuf");
  if (gathers || call.count > 0) need(call.recv, "recvBuf");
  check_apart(call);
  return true;
}

void check_alltoall(const PlaitCall& call, const Caller& caller) {
  const auto ranks = static_cast<std::size_t>(caller.ranks);
  bool sends = true;
  bool receives = true;
  if (call.op == HCCL_CMD_ALLTOALLV) {
    sends = check_blocks(call.send_counts, call.send_displs, caller);
    receives = check_blocks(call.recv_counts, call.recv_displs, caller);
    const Bytes sent = call.send_counts[caller.rank] * size_of(check_type(call.type, caller.chip));
    const Bytes kept =
        call.recv_counts[caller.rank] * size_of(check_type(call.recv_type, caller.chip));
    if (sent != kept) {
      refuse(HCCL_E_PARA, "rank {} sends itself {} bytes but receives {}", caller.rank, sent, kept);
    }
  } else if (call.type != call.recv_type || call.count != call.recv_count) {
    refuse(HCCL_E_PARA, "the count and type to send differ from those to receive");
  } else if (call.op == HCCL_CMD_ALLTOALLVC) {
    check_counts(call.send_counts, ranks * ranks);
    sends = check_counts(call.send_counts + caller.rank * ranks, ranks);
    receives = false;
    for (std::size_t from = 0; from < ranks; ++from) {
      receives |= call.send_counts[from * ranks + caller.rank] > 0;
    }
  }
  if (sends) need(call.send, "sendBuf");
  if (receives) need(call.recv, "recvBuf");
  check_apart(call);
}

void check_batch(const PlaitCall& call, const Caller& caller) {
  need(call.items, "sendRecvInfo");
  for (const HcclSendRecvItem& item : std::span(call.items, call.item_count)) {
    if (item.sendRecvType != HCCL_SEND && item.sendRecvType != HCCL_RECV) {
      refuse(HCCL_E_PARA, "item {} is neither a send nor a receive", &item - call.items);
    }
    if (item.count > 0) need(item.buf, "an item's buf");
    check_count(item.count);
    check_type(item.dataType, caller.chip);
    check_rank(item.remoteRank, "peer", caller);
  }
}

void check_fixed(const PlaitCall& call, const Caller& caller) {
  const Op op = op_of(call);
  const bool is_root = call.root == static_cast<std::uint32_t>(caller.rank);
  const bool sends =
      op == Op::scatter ? is_root : op != Op::broadcast && call.op != HCCL_CMD_RECEIVE;
  if (sends) need(call.send, "sendBuf");
  if (call.op != HCCL_CMD_SEND) need(call.recv, op == Op::broadcast ? "buf" : "recvBuf");
  if (has_root(op)) check_rank(call.root, "root", caller);
  if (op != Op::sendrecv) return;
  check_rank(call.root, "peer", caller);
  if (is_root) refuse(HCCL_E_NOT_SUPPORT, "rank {} names itself as its peer", caller.rank);
}

}  // namespace

bool has_no_count(const PlaitCall& call) {
  if (call.op == HCCL_CMD_BATCH_SEND_RECV) return call.item_count == 0;
  if (call.op == HCCL_CMD_BARRIER || takes_counts(op_of(call))) return false;
  return call.count == 0 && call.recv_count == 0;
}

void check_handles(const PlaitCall& call) {
  need(call.comm, "comm");
  need(call.stream, "stream");
}

bool check_arguments(const PlaitCall& call, const Caller& caller) {
  const Op op = op_of(call);
  check_operator_exists(op, caller);
  switch (op) {
    case Op::barrier: return true;
    case Op::batch_sendrecv: check_batch(call, caller); return true;
    case Op::allgatherv:
    case Op::reduce_scatterv:
      if (!check_shares(call, caller)) return false;
      break;
    case Op::alltoall:
    case Op::alltoallv:
    case Op::alltoallvc: check_alltoall(call, caller); break;
    default: check_fixed(call, caller);
  }
  check_count(call.count);
  const DataType type = check_type(call.type, caller.chip);
  if (reduces(op)) check_reduction(call, type, caller.chip);
  return true;
}

}  // namespace plait::hccl
