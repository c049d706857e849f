// A program may destroy a communicator through libhcomm.so, unseen by us, and the next may get the
// same handle. So the way to our state is kept in an engine context, which dies with it.
#include "backend_npu/registry.hpp"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace plait::npu {
namespace {

constexpr const char* anchor_tag = "plait_communicator";

struct Anchor {
  Communicator* communicator;
};

struct Registry {
  std::mutex mutex;
  std::unordered_map<HcclComm, std::unique_ptr<Communicator>> communicators;
};

Registry& registry() {
  // Never destroyed: by the time that statics are, the runtime may have gone.
  static auto* const instance = new Registry;
  return *instance;
}

Communicator* anchored_in(HcclComm comm) {
  void* anchor = nullptr;
  std::uint64_t size = 0;
  if (HcclEngineCtxGet(comm, anchor_tag, COMM_ENGINE_CPU_TS, &anchor, &size) != HCCL_SUCCESS)
    return nullptr;
  return static_cast<Anchor*>(anchor)->communicator;
}

Communicator& attach(HcclComm comm, Overrides overrides) {
  const std::lock_guard lock(registry().mutex);
  if (Communicator* known = anchored_in(comm)) return *known;
  auto made = std::make_unique<Communicator>(comm, std::move(overrides));
  const auto& slot = registry().communicators[comm] = std::move(made);
  void* anchor = nullptr;
  check_hccl(HcclEngineCtxCreate(comm, anchor_tag, COMM_ENGINE_CPU_TS, sizeof(Anchor), &anchor),
             "HcclEngineCtxCreate");
  *static_cast<Anchor*>(anchor) = {slot.get()};
  return *slot;
}

}  // namespace

Communicator& communicator_of(HcclComm comm) {
  Communicator* known = anchored_in(comm);
  return known != nullptr ? *known : attach(comm, {});
}

void adopt(HcclComm comm, Overrides overrides) { attach(comm, std::move(overrides)); }

HcclResult release(HcclComm comm, const std::function<HcclResult()>& destroy) {
  // Taken out first, since another thread may be given the handle as soon as it is free.
  std::unique_lock lock(registry().mutex);
  auto entry = registry().communicators.extract(comm);
  lock.unlock();

  const HcclResult result = destroy();
  if (result != HCCL_SUCCESS) {
    lock.lock();
    registry().communicators.insert(std::move(entry));
  } else if (entry) {
    entry.mapped()->wait_until_idle();
  }
  return result;
}

}  // namespace plait::npu
