// The runtime's entry points that allocate, copy and fill memory.
#include <acl/acl.h>

#include "core/base/arithmetic.hpp"
#include "virtual_cann/runtime/capture.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

void require_room(size_t count, size_t room) {
  if (count > room) refuse(Status::bad_argument, "{} bytes do not fit in {}", count, room);
}

void check_side(const std::optional<Allocation>& part, bool on_device, const char* role) {
  if ((part && part->device != nullptr) == on_device) return;
  refuse(Status::bad_argument, "by the kind of copy the {} is {} memory, but it is not", role,
         on_device ? "device" : "host");
}

struct CopyEnds {
  std::optional<Allocation> to;
  std::optional<Allocation> from;
};

CopyEnds check_copy(Runtime& runtime, void* to, const void* from, size_t count,
                    aclrtMemcpyKind kind) {
  CopyEnds ends{runtime.memory.find(to, count, "destination"),
                runtime.memory.find(from, count, "source")};
  if (kind == ACL_MEMCPY_DEFAULT) return ends;
  const bool both = kind == ACL_MEMCPY_DEVICE_TO_DEVICE;
  check_side(ends.to, both || kind == ACL_MEMCPY_HOST_TO_DEVICE, "destination");
  check_side(ends.from, both || kind == ACL_MEMCPY_DEVICE_TO_HOST, "source");
  return ends;
}

void submit_local_task(Runtime& runtime, Stream& stream, const DeviceTask& task) {
  submit(runtime, stream, [task](Runtime& now, Stream& on) {
    now.post(on.device, Enqueue{on.queue, CommId::none, task});
  });
}

DataType reducible_type(aclDataType type) {
  switch (type) {
    case ACL_INT8: return DataType::int8;
    case ACL_INT16: return DataType::int16;
    case ACL_INT32: return DataType::int32;
    case ACL_FLOAT16: return DataType::fp16;
    case ACL_FLOAT: return DataType::fp32;
    case ACL_BF16: return DataType::bf16;
    default: refuse(Status::unsupported, "data type {} cannot be reduced", static_cast<int>(type));
  }
}

ReduceOp reduction_of(aclrtReduceKind kind) {
  switch (kind) {
    case ACL_RT_MEMCPY_SDMA_AUTOMATIC_SUM: return ReduceOp::sum;
    case ACL_RT_MEMCPY_SDMA_AUTOMATIC_MAX: return ReduceOp::max;
    case ACL_RT_MEMCPY_SDMA_AUTOMATIC_MIN: return ReduceOp::min;
    default: refuse(Status::unsupported, "the reduction is not sum, max or min");
  }
}

void free_own(Runtime& runtime, void* pointer, bool on_device) {
  const std::optional<Allocation> part = runtime.memory.find(pointer, 0, "pointer");
  if (part && (part->device != nullptr) != on_device) {
    refuse(Status::bad_argument, "{} is {} memory", pointer, on_device ? "host" : "device");
  }
  runtime.memory.free(pointer, Allocation::Owner::program);
}

}  // namespace

aclError aclrtMalloc(void** devPtr, size_t size, aclrtMemMallocPolicy) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(devPtr, "devPtr");
    *devPtr = runtime.memory.allocate(&runtime.current_device(), size, MemoryKind::device,
                                      Allocation::Owner::program);
  });
}

aclError aclrtMallocAlign32(void** devPtr, size_t size, aclrtMemMallocPolicy policy) {
  constexpr size_t alignment = 32;
  return aclrtMalloc(devPtr, plait::round_up(size, alignment), policy);
}

aclError aclrtFree(void* devPtr) {
  return enter_acl(__func__, [&](Runtime& runtime) { free_own(runtime, devPtr, true); });
}

aclError aclrtMallocHost(void** hostPtr, size_t size) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(hostPtr, "hostPtr");
    *hostPtr =
        runtime.memory.allocate(nullptr, size, MemoryKind::pinned, Allocation::Owner::program);
  });
}

aclError aclrtFreeHost(void* hostPtr) {
  return enter_acl(__func__, [&](Runtime& runtime) { free_own(runtime, hostPtr, false); });
}

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const MemoryUse use = runtime.ask(&runtime.current_device(), QueryMemory{});
    required(free, "free") = use.free;
    required(total, "total") = use.total;
  });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    if (count == 0) return;
    require_room(count, destMax);
    check_copy(runtime, dst, src, count, kind);
    require_synchronous_call_allowed(runtime, ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);
    runtime.memory.copy(dst, src, count);
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t destMax, const void* src, size_t count,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    if (count == 0) return;
    require_room(count, destMax);
    const auto [to, from] = check_copy(runtime, dst, src, count, kind);
    // As on the hardware, memory that is not pinned makes the copy synchronous.
    if (!to || !from || (to->device == nullptr && from->device == nullptr)) {
      if (on->capture) refuse(Status::bad_argument, "a capture can copy only pinned host memory");
      synchronize(runtime, *on);
      require_synchronous_call_allowed(runtime, ACL_ERROR_RT_CAPTURE_MODE_BLOCK_ASYNC);
      return runtime.memory.copy(dst, src, count);
    }
    if (to->device == on->device && from->device == on->device) {
      return submit_local_task(runtime, *on,
                               {.to = to->address, .from = from->address, .length = count});
    }
    const Transfer transfer{{}, to->address, from->address, count};
    submit(runtime, *on, [transfer](Runtime& now, Stream& queue) {
      now.post(queue.device, Transfer{queue.queue, transfer.to, transfer.from, transfer.length});
    });
  });
}

aclError aclrtMemset(void* devPtr, size_t maxCount, int32_t value, size_t count) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    require_room(count, maxCount);
    require_synchronous_call_allowed(runtime, ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);
    if (count > 0) runtime.memory.fill(devPtr, value, count);
  });
}

aclError aclrtMemsetAsync(void* devPtr, size_t maxCount, int32_t value, size_t count,
                          aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    require_room(count, maxCount);
    if (count == 0) return;
    const Address to = runtime.memory.on_device(*on->device, devPtr, count, "destination");
    submit(runtime, *on, [=](Runtime& now, Stream& queue) {
      now.post(queue.device, Fill{queue.queue, to, count, static_cast<std::uint8_t>(value)});
    });
  });
}

aclError aclrtReduceAsync(void* dst, const void* src, uint64_t count, aclrtReduceKind kind,
                          aclDataType type, aclrtStream stream, void*) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    DeviceTask task{Verb::reduce, reducible_type(type), reduction_of(kind)};
    if (runtime.traits().arithmetic.runtime_reduces_fp32_only && task.type != DataType::fp32) {
      refuse(Status::unsupported, "{} reduces fp32 only", runtime.traits().names.full);
    }
    task.to = runtime.memory.on_device(*on->device, dst, count, "destination");
    task.from = runtime.memory.on_device(*on->device, src, count, "source");
    task.length = count;
    if ((task.to.offset | task.from.offset | count) % size_of(task.type) != 0) {
      refuse(Status::bad_argument, "the operands are not whole, aligned elements");
    }
    if (count > 0) submit_local_task(runtime, *on, task);
  });
}
