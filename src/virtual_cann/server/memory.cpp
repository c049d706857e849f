#include "virtual_cann/server/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/base/arithmetic.hpp"
#include "core/text/units.hpp"

namespace plait::cann {
namespace {

constexpr Bytes poison_unit = 4 * KiB;
// Not a number in every floating-point type.
constexpr int poison_byte = 0xFF;
constexpr Bytes memory_if_unstated = 64 * GiB;

}  // namespace

DeviceMemory::DeviceMemory(const Cluster& cluster, sim::Machine& machine,
                           verify::RaceChecker& checker)
    : machine_(machine), checker_(checker), capacity_(cluster.product().device.memory) {
  if (capacity_ == 0) capacity_ = memory_if_unstated;
}

RegionId DeviceMemory::allocate(const Caller& caller, const Allocate& request) {
  const bool pinned = request.kind == MemoryKind::pinned;
  const Rank device = pinned ? 0 : caller.host().device;
  if (!pinned && request.size > use(device).free) {
    refuse(Status::out_of_memory, "device {} has {} of {} free, and {} needs {}", device,
           text::format_size(use(device).free), text::format_size(capacity_),
           request.kind == MemoryKind::hccl_buffer ? "the HCCL buffer (twice HCCL_BUFFSIZE)"
                                                   : "the allocation",
           text::format_size(request.size));
  }
  void* data = mmap(nullptr, request.size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                    caller.process.memory_file.get(), static_cast<off_t>(request.offset));
  if (data == MAP_FAILED) fail_to_map("the simulator, which maps that of all ranks", request.size);

  Block block{&caller.process, device, request.kind, request.size, static_cast<std::byte*>(data)};
  if (request.kind == MemoryKind::hccl_buffer) {
    block.poisoned.resize(divide_up(request.size, poison_unit));
  }
  if (!pinned) used_[device] += request.size;
  const RegionId region = machine_.add_region(device, request.size, block.data);
  blocks_.emplace(region, std::move(block));
  return region;
}

RegionId DeviceMemory::add_staging(Rank device, Bytes size) {
  const RegionId region = machine_.add_scratch(device, size);
  blocks_.emplace(region, Block{nullptr, device, MemoryKind::hccl_buffer, size});
  return region;
}

bool DeviceMemory::free(RegionId region) {
  Block& block = blocks_.at(region);
  if (block.kind != MemoryKind::pinned) used_[block.device] -= block.size;
  block.owner = nullptr;
  const bool held = block.holders > 1;
  release(region);
  return held;
}

void DeviceMemory::free_all_of(const Process& process) {
  std::vector<RegionId> owned;
  for (const auto& [region, block] : blocks_) {
    if (block.owner == &process) owned.push_back(region);
  }
  for (const RegionId region : owned) free(region);
}

MemoryUse DeviceMemory::use(Rank device) const {
  const auto found = used_.find(device);
  return {capacity_ - (found == used_.end() ? 0 : found->second), capacity_};
}

void DeviceMemory::hold(Address address, Bytes length) {
  const auto found = blocks_.find(address.region);
  if (found == blocks_.end() || address.offset > found->second.size ||
      length > found->second.size - address.offset) {
    refuse(Status::bad_argument, "{} are not allocated", describe(address, length));
  }
  ++found->second.holders;
}

void DeviceMemory::release(RegionId region) {
  Block& block = blocks_.at(region);
  if (--block.holders > 0) return;
  machine_.remove_region(region);
  checker_.remove_region(region);
  if (block.data != nullptr) {
    madvise(block.data, block.size, MADV_REMOVE);
    munmap(block.data, block.size);
  }
  blocks_.erase(region);
}

std::byte* DeviceMemory::touch(Address address, Bytes length) {
  Block& block = blocks_.at(address.region);
  if (block.data == nullptr) return nullptr;
  const Bytes end =
      std::min(divide_up(address.offset + length, poison_unit), block.poisoned.size());
  for (Bytes unit = address.offset / poison_unit; unit < end; ++unit) {
    if (block.poisoned[unit]) continue;
    block.poisoned[unit] = true;
    const Bytes start = unit * poison_unit;
    std::memset(block.data + start, poison_byte, std::min(poison_unit, block.size - start));
  }
  return block.data + address.offset;
}

bool DeviceMemory::is_pinned(RegionId region) const {
  return blocks_.at(region).kind == MemoryKind::pinned;
}

std::string DeviceMemory::describe(Address address, Bytes length) const {
  const std::string range = fmt::format("bytes [{}, {})", address.offset, address.offset + length);
  const auto found = blocks_.find(address.region);
  if (found == blocks_.end()) return range + " of freed memory";
  const Block& block = found->second;
  if (block.kind == MemoryKind::pinned) return range + " of host memory";
  if (block.kind == MemoryKind::hccl_buffer) {
    return fmt::format("{} of the HCCL buffer on device {}", range, block.device);
  }
  return fmt::format("{} of an allocation of {} on device {}", range, text::format_size(block.size),
                     block.device);
}

}  // namespace plait::cann
