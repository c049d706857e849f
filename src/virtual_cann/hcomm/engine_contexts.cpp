// Engine contexts: named memory that lasts as long as its communicator.
#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"
#include "virtual_cann/hcomm/comm.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

std::pair<std::string, CommEngine> context_key(const char* tag, CommEngine engine) {
  const std::string text = tag != nullptr ? tag : "";
  if (text.size() > HCCL_RES_TAG_MAX_LEN) refuse(Status::bad_argument, "the tag is too long");
  return {text, engine};
}

EngineContext& context_of(Comm& comm, const char* tag, CommEngine engine) {
  const auto found = comm.contexts.find(context_key(tag, engine));
  if (found == comm.contexts.end())
    refuse(Status::not_found, "the engine has no context of that tag");
  return found->second;
}

}  // namespace

HcclResult HcclEngineCtxCreate(HcclComm comm, const char* ctxTag, CommEngine engine, uint64_t size,
                               void** ctx) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    Comm& owner = *comm_of(runtime, comm);
    required(ctx, "ctx");
    if (size == 0 || owner.contexts.contains(context_key(ctxTag, engine))) {
      refuse(Status::bad_argument, "the size is 0, or the engine has a context of that tag");
    }
    EngineContext context{.size = size};
    if (engine == COMM_ENGINE_CPU || engine == COMM_ENGINE_CPU_TS) {
      context.on_host.resize(divide_up(size, sizeof(std::max_align_t)));
      context.start = context.on_host.data();
    } else {
      context.start = runtime.memory.allocate(owner.device, size, MemoryKind::device,
                                              Allocation::Owner::communicator);
    }
    *ctx = context.start;
    owner.contexts[context_key(ctxTag, engine)] = std::move(context);
  });
}

// Operators call this to learn whether they have run before, so a miss is not logged.
HcclResult HcclEngineCtxGet(HcclComm comm, const char* ctxTag, CommEngine engine, void** ctx,
                            uint64_t* size) {
  bool missing = false;
  const HcclResult result = enter_hccl(__func__, [&](Runtime& runtime) {
    Comm& owner = *comm_of(runtime, comm);
    missing = !owner.contexts.contains(context_key(ctxTag, engine));
    if (missing) return;
    const EngineContext& context = context_of(owner, ctxTag, engine);
    required(ctx, "ctx") = context.start;
    required(size, "size") = context.size;
    // On A2 and A3 hcomm writes each success to its run log, which no level turns off.
    if (owner.dispatcher) log::debug("run log: HcclEngineCtxGet succeeded on '{}'", owner.name);
  });
  return missing ? HCCL_E_NOT_FOUND : result;
}

HcclResult HcclEngineCtxCopy(HcclComm comm, CommEngine engine, const char* ctxTag,
                             const void* srcCtx, uint64_t size, uint64_t dstCtxOffset) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const EngineContext& context = context_of(*comm_of(runtime, comm), ctxTag, engine);
    if (dstCtxOffset > context.size || size > context.size - dstCtxOffset) {
      refuse(Status::bad_argument, "{} bytes from offset {} do not fit a context of {}", size,
             dstCtxOffset, context.size);
    }
    runtime.memory.copy(static_cast<char*>(context.start) + dstCtxOffset, srcCtx, size);
  });
}

HcclResult HcclEngineCtxDestroy(HcclComm comm, const char* ctxTag, CommEngine engine) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    Comm& owner = *comm_of(runtime, comm);
    const EngineContext& context = context_of(owner, ctxTag, engine);
    if (context.on_host.empty())
      runtime.memory.free(context.start, Allocation::Owner::communicator);
    owner.contexts.erase(context_key(ctxTag, engine));
  });
}
