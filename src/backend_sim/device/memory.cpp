#include "backend_sim/device/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "backend_sim/device/kernels/vector_reduce.hpp"
#include "core/base/arithmetic.hpp"
#include "core/base/enums.hpp"

namespace plait::sim {
namespace {

constexpr Bytes scratch_page = 16 * KiB;

}  // namespace

RegionId Memory::add(Rank device, Bytes size, std::byte* data) {
  const RegionId id{regions_added_++};
  regions_.emplace(id, Allocation{device, size, data});
  return id;
}

RegionId Memory::add_paged(Rank device, Bytes size) {
  const RegionId id = add(device, size, nullptr);
  regions_.at(id).paged = true;
  return id;
}

void Memory::remove(RegionId id) { regions_.erase(id); }

std::optional<std::string> Memory::obstacle(const DeviceTask& task) const {
  if (task.length == 0) return std::nullopt;
  if (reduces(task.verb) && !is_reducible(task.type)) {
    return fmt::format("{} cannot be reduced", name(task.type));
  }
  const Bytes element = reduces(task.verb) ? size_of(task.type) : 1;
  for (const auto& [side, address] : {std::pair{"destination", task.to}, {"source", task.from}}) {
    const auto found = regions_.find(address.region);
    if (found == regions_.end()) return fmt::format("its {} has been freed", side);
    const Allocation& region = found->second;
    if (address.offset > region.size || task.length > region.size - address.offset) {
      return fmt::format("its {}, {} bytes at offset {}, overruns {} bytes on rank {}", side,
                         task.length, address.offset, region.size, region.device);
    }
    if (address.offset % element != 0 || task.length % element != 0) {
      return fmt::format("its {} is not whole, aligned elements of {}", side, name(task.type));
    }
  }
  return std::nullopt;
}

void Memory::move(const DeviceTask& task) {
  for (Bytes done = 0; done < task.length;) {
    const auto to = contiguous({task.to.region, task.to.offset + done}, task.length - done);
    const auto from = contiguous({task.from.region, task.from.offset + done}, to.size());
    if (from.empty()) return;
    if (reduces(task.verb)) {
      vector_reduce(task.type, task.reduction, to.data(), from.data(), from.size());
    } else {
      std::memmove(to.data(), from.data(), from.size());
    }
    done += from.size();
  }
}

std::span<std::byte> Memory::contiguous(Address address, Bytes length) {
  Allocation& region = regions_.at(address.region);
  if (region.data != nullptr) return {region.data + address.offset, length};
  if (!region.paged) return {};
  std::vector<std::byte>& page = region.pages[address.offset / scratch_page];
  page.resize(scratch_page, poison);
  const Bytes skip = address.offset % scratch_page;
  return {page.data() + skip, std::min(length, scratch_page - skip)};
}

}  // namespace plait::sim
