#include "virtual_cann/hcomm/windows.hpp"

#include <hccl/hccl_sym_win.h>

#include <algorithm>

#include "core/base/arithmetic.hpp"
#include "virtual_cann/hcomm/call_order_checks.hpp"

namespace plait::cann {
namespace {

// No process can map these addresses, and they lie above those of the channels.
constexpr std::uintptr_t first_window_address = std::uintptr_t{1} << 57;
constexpr Bytes window_granularity = 2 * MiB;

// A gap follows each rank's part, so that a range which runs over its end reaches no other.
Bytes stride_of(const SymmetricWindow& window) { return 2 * window.size; }

// The window is the whole mapping in which the range lies, however short that range is.
SymmetricWindow window_around(Runtime& runtime, const Comm& comm, void* start, Bytes length) {
  if (length == 0) refuse(Status::bad_argument, "the size is 0");
  runtime.memory.on_device(*comm.device, start, length, "window");
  const Allocation rest = runtime.memory.find(start, length, "window").value();
  if (rest.owner != Allocation::Owner::mapping) {
    refuse(Status::bad_argument,
           "symmetric memory must stem from aclrtMallocPhysical and aclrtMapMem, not aclrtMalloc");
  }
  const Bytes size = rest.address.offset + rest.size;
  if (size % window_granularity != 0) {
    refuse(Status::bad_argument, "the mapping has {} bytes, which is no multiple of 2 MiB", size);
  }
  return {.start = reinterpret_cast<std::uintptr_t>(start) - rest.address.offset, .size = size};
}

void require_room(const Comm& comm, const SymmetricWindow& added) {
  std::map<std::uintptr_t, Bytes> mappings{{added.start, added.size}};
  for (const auto& window : comm.windows) mappings.emplace(window->start, window->size);
  Bytes used = 0;
  for (const auto& [start, size] : mappings) used += size;
  if (divide_up(used, GiB) <= comm.settings.symmetric_gib) return;
  refuse(Status::out_of_memory,
         "the windows would take {} bytes, and hcclSymWinMaxMemSizePerRank allows {} GiB", used,
         comm.settings.symmetric_gib);
}

void require_symmetric_memory(const Runtime& runtime) {
  if (runtime.traits().primitives.maps_symmetric_memory) return;
  refuse(Status::unsupported, "the virtual CANN has no symmetric memory on {}",
         runtime.traits().names.full);
}

SymmetricWindow* register_window(Runtime& runtime, const std::shared_ptr<Comm>& comm, void* start,
                                 Bytes length) {
  const std::vector<MemberPlace>& places = places_of(runtime, *comm);
  if (std::ranges::count(places, places.front().pod, &MemberPlace::pod) != comm->size) {
    refuse(Status::unsupported, "symmetric memory does not reach over RoCE");
  }
  const auto window =
      std::make_shared<SymmetricWindow>(window_around(runtime, *comm, start, length));
  require_room(*comm, *window);
  const RegionId region = runtime.memory.on_device(*comm->device, start, length, "window").region;
  window->number = comm->registrations++;
  window->parts =
      runtime.await(comm->device, RegisterWindow{comm->id, window->number, {region}, window->size});
  Communication& state = communication(runtime);
  window->comm = comm;
  window->remote_base = first_window_address + state.window_addresses_used;
  state.window_addresses_used += comm->size * stride_of(*window);
  comm->windows.push_back(window);
  return state.windows.add(window);
}

std::shared_ptr<Comm> owner_of(const SymmetricWindow& window) {
  std::shared_ptr<Comm> comm = window.comm.lock();
  if (!comm || comm->destroyed) {
    refuse(Status::bad_argument, "the window's communicator has been destroyed");
  }
  return comm;
}

}  // namespace

std::vector<Address> InWindow::addresses() const {
  std::vector<Address> places = window->parts;
  for (Address& place : places) place.offset += offset;
  return places;
}

std::optional<InWindow> find_window(const Comm& comm, const void* pointer, Bytes length) {
  if (comm.size == 1) return std::nullopt;
  for (const auto& window : comm.windows) {
    const Bytes offset = reinterpret_cast<std::uintptr_t>(pointer) - window->start;
    if (offset < window->size && length <= window->size - offset) {
      return InWindow{window.get(), offset};
    }
  }
  return std::nullopt;
}

std::optional<PeerMemory> find_peer_memory(const Comm& comm, const void* pointer, Bytes length,
                                           const char* role) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  if (address < first_window_address) return std::nullopt;
  for (const auto& window : comm.windows) {
    const Bytes peer = (address - window->remote_base) / stride_of(*window);
    if (peer >= window->parts.size()) continue;
    const Bytes offset = (address - window->remote_base) % stride_of(*window);
    if (offset + length > window->size) {
      refuse(Status::bad_argument, "the {} needs {} bytes of the window of rank {}, which has {}",
             role, offset + length, peer, window->size);
    }
    return PeerMemory{static_cast<Rank>(peer), {window->parts[peer].region, offset}};
  }
  refuse(Status::bad_argument, "the {} is in no window that communicator '{}' has registered", role,
         comm.name);
}

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

HcclResult HcclCommSymWinRegister(HcclComm comm, void* addr, uint64_t size,
                                  HcclCommSymWindow* winHandle, uint32_t flag) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    required(winHandle, "winHandle");
    require_symmetric_memory(runtime);
    if (flag != 1) refuse(Status::bad_argument, "the flag is {}, but must be 1", flag);
    *winHandle = register_window(runtime, owner, addr, size);
  });
}

HcclResult HcclCommSymWinDeregister(HcclCommSymWindow winHandle) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    require_symmetric_memory(runtime);
    const std::shared_ptr<SymmetricWindow> window = communication(runtime).windows.at(winHandle);
    std::erase(owner_of(*window)->windows, window);
    communication(runtime).windows.remove(window.get());
  });
}

// Libraries ask about every buffer, so memory in no window is an answer and no error to report.
HcclResult HcclCommSymWinGet(HcclComm comm, void* ptr, size_t size, HcclCommSymWindow* winHandle,
                             size_t* offset) {
  std::optional<InWindow> found;
  const HcclResult result = enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    require_symmetric_memory(runtime);
    required(winHandle, "winHandle");
    required(offset, "offset");
    if (ptr == nullptr) refuse(Status::null_pointer, "ptr is null");
    if (size == 0) refuse(Status::bad_argument, "the size is 0");
    found = find_window(*owner, ptr, size);
    if (!found) return;
    *winHandle = const_cast<SymmetricWindow*>(found->window);
    *offset = found->offset;
  });
  return result == HCCL_SUCCESS && !found ? HCCL_E_NOT_FOUND : result;
}

HcclResult HcclSymWinGetPeerPointer(HcclCommSymWindow winHandle, size_t offset, uint32_t peerRank,
                                    void** ptr) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (calling_side() != Side::aicpu) refuse(Status::unsupported, "only a kernel may call it");
    const SymmetricWindow& window = *communication(runtime).windows.at(winHandle);
    if (peerRank >= window.parts.size() || offset >= window.size) {
      refuse(Status::bad_argument, "a window of {} bytes on {} ranks has no offset {} on rank {}",
             window.size, window.parts.size(), offset, peerRank);
    }
    const std::uintptr_t part = std::cmp_equal(peerRank, owner_of(window)->rank)
                                    ? window.start
                                    : window.remote_base + peerRank * stride_of(window);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it only names the peer's memory.
    required(ptr, "ptr") = reinterpret_cast<void*>(part + offset);
  });
}
