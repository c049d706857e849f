// A program may destroy a communicator through libhcomm.so, unseen by us, and the next may get the
// same handle. So we mark each with an engine context, which dies with it.
#include "backend_npu/registry.hpp"

#include <mutex>
#include <unordered_map>
#include <utility>

namespace plait::npu {
namespace {

constexpr const char* marker_tag = "plait_communicator";

struct Registry {
  std::mutex mutex;
  std::unordered_map<HcclComm, std::shared_ptr<Communicator>> communicators;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

bool is_marked(HcclComm comm) {
  void* marker = nullptr;
  std::uint64_t size = 0;
  return HcclEngineCtxGet(comm, marker_tag, COMM_ENGINE_CPU_TS, &marker, &size) == HCCL_SUCCESS;
}

/// The caller holds the registry's lock.
std::shared_ptr<Communicator> listed(HcclComm comm) {
  const auto found = registry().communicators.find(comm);
  return found == registry().communicators.end() ? nullptr : found->second;
}

std::shared_ptr<Communicator> attach(HcclComm comm, const Overrides& overrides) {
  // Declared before the lock, so that the state of an earlier communicator with this handle is
  // destroyed after unlocking: its destructor may wait for a stream.
  std::shared_ptr<Communicator> known;
  const std::lock_guard lock(registry().mutex);
  known = listed(comm);
  const bool marked = is_marked(comm);
  if (known && marked) return known;

  auto made = std::make_shared<Communicator>(comm, overrides);
  if (void* marker = nullptr; !marked) {
    check_hccl(HcclEngineCtxCreate(comm, marker_tag, COMM_ENGINE_CPU_TS, sizeof marker, &marker),
               "HcclEngineCtxCreate");
  }
  return registry().communicators[comm] = std::move(made);
}

}  // namespace

std::shared_ptr<Communicator> communicator_of(HcclComm comm) {
  std::unique_lock lock(registry().mutex);
  std::shared_ptr<Communicator> known = listed(comm);
  lock.unlock();
  if (known && (known->probe().confirms(comm) || is_marked(comm))) return known;
  return attach(comm, {});
}

void adopt(HcclComm comm, const Overrides& overrides) { attach(comm, overrides); }

HcclResult release(HcclComm comm, const std::function<HcclResult()>& destroy) {
  std::unique_lock lock(registry().mutex);
  const std::shared_ptr<Communicator> known = listed(comm);
  lock.unlock();
  if (!known) return destroy();

  const HcclResult result = known->destroy_guard().try_destroy(destroy);
  const std::lock_guard again(registry().mutex);
  // Another thread may have been given the handle as soon as it was free.
  if (result == HCCL_SUCCESS && listed(comm) == known) registry().communicators.erase(comm);
  return result;
}

}  // namespace plait::npu
