#include "backend_npu/bench/trial.hpp"

namespace plait::bench {
namespace {

void upload(void* to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  PLAIT_CANN(aclrtMemcpy, to, bytes.size(), bytes.data(), bytes.size(), ACL_MEMCPY_HOST_TO_DEVICE);
}

}  // namespace

Trial::Trial(const Member& member, Collective collective, bool in_place)
    : member_(member),
      collective_(std::move(collective)),
      call_(Calls(collective_, member.ranks)(member.rank)),
      reference_(collective_, member.ranks),
      sizes_(reference_.sizes(member.rank)),
      sent_(layout_of(call_.input)),
      received_(layout_of(call_.output)) {
  const auto reserve = [this](Bytes bytes) {
    return static_cast<char*>(memory_.emplace_back(allocate(bytes)).get());
  };
  if (const auto overlay = in_place ? in_place_overlay(call_, member.rank) : std::nullopt) {
    char* const whole = reserve(overlay->size);
    input_ = whole + overlay->input;
    output_ = whole + overlay->output;
  } else {
    input_ = reserve(sizes_.input);
    // Reduce insists on a buffer even where it writes none.
    output_ = reserve(collective_.op == Op::reduce ? sizes_.input : sizes_.output);
  }
  std::vector<std::byte> input(sizes_.input);
  std::vector<std::byte> output(sizes_.output);
  reference_.fill(member.rank, input, output);
  upload(output_, output);
  upload(input_, input);
}

Trial::Layout Trial::layout_of(const Blocks& blocks) const {
  Layout layout;
  for (int block = 0; block < blocks.size(); ++block) {
    layout.counts.push_back(blocks.at(block).length / size_of(collective_.type));
    layout.displs.push_back(blocks.at(block).offset / size_of(collective_.type));
  }
  return layout;
}

void Trial::set_input(std::span<const std::byte> bytes) const {
  upload(input_, bytes.first(sizes_.input));
}

void Trial::enqueue_messages() const {
  const auto type = static_cast<HcclDataType>(collective_.type);
  std::vector<HcclSendRecvItem> items;
  for (const auto& [peer, slice] : call_.parcels) {
    const bool sends = slice.region == Region::input;
    items.push_back({sends ? HCCL_SEND : HCCL_RECV, (sends ? input_ : output_) + slice.offset,
                     slice.length / size_of(collective_.type), type,
                     static_cast<std::uint32_t>(peer)});
  }
  if (items.empty()) return;
  const HcclSendRecvItem& only = items.front();
  if (collective_.op == Op::batch_sendrecv) {
    PLAIT_CANN(HcclBatchSendRecv, items.data(), items.size(), member_.comm, member_.stream);
  } else if (only.sendRecvType == HCCL_SEND) {
    PLAIT_CANN(HcclSend, only.buf, only.count, type, only.remoteRank, member_.comm, member_.stream);
  } else {
    PLAIT_CANN(HcclRecv, only.buf, only.count, type, only.remoteRank, member_.comm, member_.stream);
  }
}

void Trial::enqueue() const {
  const auto type = static_cast<HcclDataType>(collective_.type);
  const auto op = static_cast<HcclReduceOp>(collective_.reduction);
  const Count count = collective_.count;
  const Rank root = collective_.root;
  const auto [rank, ranks, comm, stream] = member_;
  switch (collective_.op) {
    case Op::allreduce:
      return PLAIT_CANN(HcclAllReduce, input_, output_, count, type, op, comm, stream);
    case Op::allgather:
      return PLAIT_CANN(HcclAllGather, input_, output_, count, type, comm, stream);
    case Op::reduce_scatter:
      return PLAIT_CANN(HcclReduceScatter, input_, output_, count, type, op, comm, stream);
    case Op::broadcast: return PLAIT_CANN(HcclBroadcast, output_, count, type, root, comm, stream);
    case Op::reduce:
      return PLAIT_CANN(HcclReduce, input_, output_, count, type, op, root, comm, stream);
    case Op::scatter:
      return PLAIT_CANN(HcclScatter, input_, output_, count, type, root, comm, stream);
    case Op::alltoall:
      return PLAIT_CANN(HcclAlltoAll, input_, count, type, output_, count, type, comm, stream);
    case Op::allgatherv:
      return PLAIT_CANN(HcclAllGatherV, input_, sent_.counts[0], output_, received_.counts.data(),
                        received_.displs.data(), type, comm, stream);
    case Op::reduce_scatterv:
      return PLAIT_CANN(HcclReduceScatterV, input_, sent_.counts.data(), sent_.displs.data(),
                        output_, received_.counts[0], type, op, comm, stream);
    case Op::alltoallv:
      return PLAIT_CANN(HcclAlltoAllV, input_, sent_.counts.data(), sent_.displs.data(), type,
                        output_, received_.counts.data(), received_.displs.data(), type, comm,
                        stream);
    case Op::alltoallvc:
      return PLAIT_CANN(HcclAlltoAllVC, input_, collective_.counts.data(), type, output_, type,
                        comm, stream);
    case Op::barrier: return PLAIT_CANN(HcclBarrier, comm, stream);
    case Op::sendrecv:
    case Op::batch_sendrecv: return enqueue_messages();
  }
}

Seconds Trial::time(int iterations) const {
  return member_.time(iterations, [this] { enqueue(); });
}

std::vector<std::byte> Trial::output() const {
  member_.synchronise();
  std::vector<std::byte> bytes(sizes_.output);
  if (!bytes.empty())
    PLAIT_CANN(aclrtMemcpy, bytes.data(), bytes.size(), output_, bytes.size(),
               ACL_MEMCPY_DEVICE_TO_HOST);
  return bytes;
}

}  // namespace plait::bench
