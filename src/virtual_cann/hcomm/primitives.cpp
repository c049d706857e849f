// The data plane: each primitive is checked against the product's rules and lowered to device
// tasks.
#include <hcomm_primitives.h>

#include <algorithm>

#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"
#include "virtual_cann/hcomm/call_order_checks.hpp"
#include "virtual_cann/hcomm/dispatcher.hpp"
#include "virtual_cann/hcomm/windows.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

constexpr Bytes longest_ub_transfer = 256 * MiB;

/// What a primitive moves: bytes, or elements that it reduces.
struct Payload {
  void* to = nullptr;
  const void* from = nullptr;
  uint64_t count = 0;
  HcommDataType type = HCOMM_DATA_TYPE_INT8;
  HcommReduceOp reduction = HCOMM_REDUCE_SUM;
};

class PrimitiveCall {
 public:
  PrimitiveCall(Runtime& runtime, ThreadHandle thread)
      : runtime_(runtime),
        shared_thread_(communication(runtime).threads.at(thread)),
        thread_(*shared_thread_),
        comm_(*thread_.comm) {
    if (thread_.original != nullptr) {
      refuse(Status::bad_argument, "an exported thread only takes records from other threads");
    }
    require_own_side(thread_.side, "thread");
    if (comm_.suspended && runtime.traits().primitives.suspension_stops_kernels &&
        thread_.side == Side::aicpu) {
      refuse(Status::suspended,
             "communicator '{}' is suspended: a kernel must ask HcclCommGetStatus", comm_.name);
    }
    if (thread_.stream && thread_.stream->destroyed) {
      refuse(Status::bad_argument, "the thread's stream has been destroyed");
    }
    if (thread_.stream && thread_.stream->capture) {
      refuse(Status::unsupported, "a capturing stream cannot take primitives");
    }
  }

  PrimitiveCall& on(ChannelHandle handle) {
    channel_ = communication(runtime_).channels.at(handle).get();
    if (channel_->comm != &comm_) {
      refuse(Status::bad_argument, "the thread and the channel belong to different communicators");
    }
    require_own_side(channel_->side, "channel");
    if (!runtime_.traits().primitives.aicpu_uses_roce && channel_->link.kind == LinkKind::roce) {
      refuse(Status::unsupported, "on {}, a kernel's primitives do not take RoCE",
             runtime_.traits().names.brief);
    }
    return *this;
  }

  PrimitiveCall& require_write_with_notify() {
    if (!runtime_.traits().primitives.has_write_with_notify)
      refuse(Status::unsupported, "only the 950 has this primitive");
    return *this;
  }

  PrimitiveCall& move(Verb verb, const Payload& payload) {
    if (payload.to == nullptr || payload.from == nullptr)
      refuse(Status::null_pointer, "an operand is null");
    if (reads_remote(verb) && !channel_->link.reads) {
      refuse(Status::unsupported, "{} has no reads that a stream waits for",
             name(channel_->link.kind));
    }
    DeviceTask task{verb, static_cast<DataType>(payload.type),
                    static_cast<ReduceOp>(payload.reduction)};
    if (reduces(verb)) check_reduction(payload);
    if (payload.count > unlimited_scratch / size_of(task.type))
      refuse(Status::bad_argument, "the count is absurd");
    task.length = payload.count * size_of(task.type);
    if (task.length == 0) return *this;
    if (channel_ != nullptr && channel_->link.kind == LinkKind::ub &&
        task.length > longest_ub_transfer) {
      refuse(Status::bad_argument, "a transfer over UB has at most 256 MiB, not {} bytes",
             task.length);
    }
    if (channel_ != nullptr || !reach_window(task, payload)) {
      task.to = operand(payload.to, task.length, writes_remote(verb), "destination");
      task.from = operand(payload.from, task.length, reads_remote(verb), "source");
    }
    if ((task.to.offset | task.from.offset) % size_of(task.type) != 0) {
      refuse(Status::bad_argument, "an operand is not aligned to its {} elements", name(task.type));
    }
    if (verb != Verb::copy || task.to != task.from) enqueue(task);
    return *this;
  }

  void record_to(ThreadHandle handle, uint32_t index) {
    const CommThread* target = communication(runtime_).threads.at(handle).get();
    require_own_side(target->side, "target, unless it is exported,");
    exported_ = target->original != nullptr;
    if (exported_) target = target->original;
    if (target->comm != &comm_)
      refuse(Status::bad_argument, "the threads belong to different communicators");
    enqueue({.verb = Verb::signal, .notify = notify_of(*target, index)});
  }

  void record(uint32_t index) {
    enqueue({.verb = Verb::signal, .notify = channel_notify(channel_->end.peer_notifies, index)});
  }

  void wait(uint32_t index, uint32_t timeout) {
    const NotifyId notify = channel_ != nullptr ? channel_notify(channel_->end.own_notifies, index)
                                                : notify_of(thread_, index);
    // The host's library puts the communicator's limit in place of none.
    const bool substitutes = timeout == 0 && thread_.side == Side::host;
    enqueue({.verb = Verb::wait, .notify = notify},
            substitutes ? comm_.settings.exec_timeout : timeout);
  }

 private:
  static void require_own_side(Side side, const char* what) {
    if (side == calling_side()) return;
    refuse(Status::bad_argument, "the {} is for {}", what,
           side == Side::host ? "the host, not for a kernel" : "a kernel, not for the host");
  }

  static NotifyId notify_of(const CommThread& thread, uint32_t index) {
    if (index >= thread.notifies) {
      refuse(Status::null_pointer, "the thread has {} notifies, and so no notify {}",
             thread.notifies, index);
    }
    return NotifyId{thread.first_notify + index};
  }

  NotifyId channel_notify(std::uint64_t first, uint32_t index) const {
    if (index >= channel_->notifies) {
      refuse(Status::internal, "the channel has {} notifies, and so no notify {}",
             channel_->notifies, index);
    }
    return NotifyId{first + index};
  }

  void check_reduction(const Payload& payload) const {
    const auto type = static_cast<DataType>(payload.type);
    const auto reduction = static_cast<ReduceOp>(payload.reduction);
    if (std::ranges::count(all_data_types, type) == 0 || payload.reduction > HCOMM_REDUCE_MIN) {
      refuse(Status::bad_argument, "the data type or the reduction is unknown");
    }
    const Link local{.in_flight = InFlight::basic};
    const Link& reducer = channel_ != nullptr ? channel_->link : local;
    if (!reducer.reduces(type, reduction)) {
      refuse(Status::bad_argument, "no primitive takes the {} of {} here", name(reduction),
             name(type));
    }
    if (reducer.kind == LinkKind::roce && comm_.device->saturates) {
      refuse(Status::unsupported, "RoCE reduces only in INF/NaN mode");
    }
  }

  // A local copy or reduction with an operand in a peer's window is a transfer over their link.
  // Returns false if it has no such operand.
  bool reach_window(DeviceTask& task, const Payload& payload) const {
    const auto to = find_peer_memory(comm_, payload.to, task.length, "destination");
    const auto from = find_peer_memory(comm_, payload.from, task.length, "source");
    if (!to && !from) return false;
    if (to && from) refuse(Status::unsupported, "one operand must be this rank's own memory");
    require_own_side(Side::aicpu, "address of a peer's window");
    task.peer = comm_.places[to ? to->peer : from->peer].device;
    task.to = to ? to->address : operand(payload.to, task.length, false, "destination");
    task.from = from ? from->address : operand(payload.from, task.length, false, "source");
    if (reduces(task.verb)) {
      task.verb = to ? Verb::write_reduce : Verb::read_reduce;
    } else {
      task.verb = to ? Verb::write : Verb::read;
    }
    return true;
  }

  Address operand(const void* pointer, Bytes length, bool remote, const char* role) const {
    if (remote) {
      const Bytes offset = reinterpret_cast<std::uintptr_t>(pointer) - channel_->remote_base;
      const Bytes size = channel_->end.peer_buffer_size;
      if (offset >= 2 * size) {
        refuse(Status::bad_argument,
               "the {} is not in the buffer that HcclChannelGetHcclBuffer gives for this channel",
               role);
      }
      if (offset + length > size) {
        refuse(Status::bad_argument,
               "the {} needs {} bytes of the HCCL buffer of rank {}, which has {}: raise "
               "HCCL_BUFFSIZE or send less at a time",
               role, offset + length, channel_->peer, size);
      }
      return {channel_->end.peer_buffer.region, offset};
    }
    const Address address = runtime_.memory.on_device(*comm_.device, pointer, length, role);
    if (channel_ != nullptr && channel_->link.scratch_only &&
        address.region != runtime_.memory.on_device(*comm_.device, comm_.buffer, 0, role).region) {
      refuse(Status::bad_argument, "over {}, the {} must be in the rank's own HCCL buffer",
             name(channel_->link.kind), role);
    }
    return address;
  }

  void enqueue(DeviceTask task, Seconds timeout = 0) {
    if (channel_ != nullptr) {
      task.peer = comm_.places[channel_->peer].device;
      task.channel = channel_->end.channel;
    }
    check_call_order(runtime_, thread_, task);
    const Engine engine = thread_.side == Side::host ? Engine::host_ts : Engine::aicpu;
    const Enqueue request{thread_.queue, comm_.id, task, engine, timeout, exported_};
    if (thread_.side == Side::host) {
      dispatch(runtime_, shared_thread_, request);
    } else {
      runtime_.post(comm_.device, request);
    }
    if (!is_in_kernel_or_acquire()) runtime_.flush();
  }

  Runtime& runtime_;
  std::shared_ptr<CommThread> shared_thread_;
  const CommThread& thread_;
  Comm& comm_;
  const CommChannel* channel_ = nullptr;
  bool exported_ = false;
};

template <class Body>
int32_t primitive(const char* function, ThreadHandle thread, Body body) {
  return enter_hccl(function, [&](Runtime& runtime) { body(PrimitiveCall(runtime, thread)); });
}

}  // namespace

int32_t HcommLocalCopyOnThread(ThreadHandle thread, void* dst, const void* src, uint64_t len) {
  return primitive(__func__, thread,
                   [&](PrimitiveCall issue) { issue.move(Verb::copy, {dst, src, len}); });
}

int32_t HcommLocalReduceOnThread(ThreadHandle thread, void* dst, const void* src, uint64_t count,
                                 HcommDataType dataType, HcommReduceOp reduceOp) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.move(Verb::reduce, {dst, src, count, dataType, reduceOp});
  });
}

int32_t HcommWriteOnThread(ThreadHandle thread, ChannelHandle channel, void* dst, const void* src,
                           uint64_t len) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.on(channel).move(Verb::write, {dst, src, len});
  });
}

int32_t HcommWriteReduceOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                 const void* src, uint64_t count, HcommDataType dataType,
                                 HcommReduceOp reduceOp) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.on(channel).move(Verb::write_reduce, {dst, src, count, dataType, reduceOp});
  });
}

int32_t HcommReadOnThread(ThreadHandle thread, ChannelHandle channel, void* dst, const void* src,
                          uint64_t len) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.on(channel).move(Verb::read, {dst, src, len});
  });
}

int32_t HcommReadReduceOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                const void* src, uint64_t count, HcommDataType dataType,
                                HcommReduceOp reduceOp) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.on(channel).move(Verb::read_reduce, {dst, src, count, dataType, reduceOp});
  });
}

int32_t HcommThreadNotifyRecordOnThread(ThreadHandle thread, ThreadHandle dstThread,
                                        uint32_t dstNotifyIdx) {
  return primitive(__func__, thread,
                   [&](PrimitiveCall issue) { issue.record_to(dstThread, dstNotifyIdx); });
}

int32_t HcommThreadNotifyWaitOnThread(ThreadHandle thread, uint32_t notifyIdx, uint32_t timeOut) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) { issue.wait(notifyIdx, timeOut); });
}

int32_t HcommChannelNotifyRecordOnThread(ThreadHandle thread, ChannelHandle channel,
                                         uint32_t remoteNotifyIdx) {
  return primitive(__func__, thread,
                   [&](PrimitiveCall issue) { issue.on(channel).record(remoteNotifyIdx); });
}

int32_t HcommChannelNotifyWaitOnThread(ThreadHandle thread, ChannelHandle channel,
                                       uint32_t localNotifyIdx, uint32_t timeOut) {
  return primitive(__func__, thread,
                   [&](PrimitiveCall issue) { issue.on(channel).wait(localNotifyIdx, timeOut); });
}

int32_t HcommWriteWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                     const void* src, uint64_t len, uint32_t remoteNotifyIdx) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.require_write_with_notify()
        .on(channel)
        .move(Verb::write, {dst, src, len})
        .record(remoteNotifyIdx);
  });
}

int32_t HcommWriteReduceWithNotifyOnThread(ThreadHandle thread, ChannelHandle channel, void* dst,
                                           const void* src, uint64_t count, HcommDataType dataType,
                                           HcommReduceOp reduceOp, uint32_t remoteNotifyIdx) {
  return primitive(__func__, thread, [&](PrimitiveCall issue) {
    issue.require_write_with_notify().on(channel).move(Verb::write_reduce,
                                                       {dst, src, count, dataType, reduceOp});
    issue.record(remoteNotifyIdx);
  });
}

// A simulated channel keeps its tasks in order anyway.
int32_t HcommChannelFenceOnThread(ThreadHandle thread, ChannelHandle channel) {
  return primitive(__func__, thread,
                   [&](PrimitiveCall issue) { issue.require_write_with_notify().on(channel); });
}
