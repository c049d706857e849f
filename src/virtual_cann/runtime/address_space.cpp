#include "virtual_cann/runtime/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "core/base/arithmetic.hpp"
#include "core/base/log.hpp"
#include "virtual_cann/runtime/runtime.hpp"

namespace plait::cann {
namespace {

// A multiple of any page size.
constexpr Bytes file_alignment = 64 * KiB;
constexpr Bytes copy_chunk = 1 * MiB;
constexpr int read_write = PROT_READ | PROT_WRITE;

bool is_on_device(const std::optional<Allocation>& part) { return part && part->device != nullptr; }

// `move` is pread or pwrite.
template <class Move, class Byte>
void move_all(Move move, const File& file, Byte* bytes, Bytes length, Bytes offset) {
  for (Bytes done = 0; done < length;) {
    const auto moved = TEMP_FAILURE_RETRY(
        move(file.get(), bytes + done, length - done, static_cast<off_t>(offset + done)));
    if (moved <= 0) fail_system_call("copy between host and device");
    done += static_cast<Bytes>(moved);
  }
}

}  // namespace

AddressSpace::AddressSpace(Runtime& runtime)
    : runtime_(runtime), file_(memfd_create("plait-device-memory", MFD_CLOEXEC)) {
  if (!file_) fail_system_call("make the file for device memory");
}

// Offsets in the file are never reused, since pending tasks may still use a freed range. The
// simulator frees its pages once the last of them has run.
Allocation AddressSpace::commit(Device* device, Bytes size, MemoryKind kind) {
  if (size == 0) refuse(Status::bad_argument, "the size is 0");
  const RegionId region = runtime_.ask(device, Allocate{file_size_, size, kind});
  const Allocation allocation{
      .device = device, .size = size, .address = {region}, .file_offset = file_size_};
  file_size_ += round_up(size, file_alignment);
  if (ftruncate(file_.get(), static_cast<off_t>(file_size_)) != 0) {
    release(allocation);
    refuse(Status::out_of_memory, "the file for device memory cannot grow: check `ulimit -f`");
  }
  return allocation;
}

void AddressSpace::release(const Allocation& allocation) {
  if (const auto view = views_.extract(allocation.address.region)) {
    munmap(view.mapped().data(), view.mapped().size());
  }
  const bool in_use = runtime_.ask(allocation.device, Free{allocation.address.region});
  if (in_use && allocation.owner != Allocation::Owner::communicator) {
    log::warn("{} bytes are freed while tasks that use them have yet to run: synchronise first",
              allocation.size);
  }
}

void* AddressSpace::map(const Allocation& allocation, void* at) {
  const bool open = allocation.device == nullptr || kernels_running_[allocation.device] > 0;
  void* start = mmap(at, allocation.size, open ? read_write : PROT_NONE,
                     MAP_SHARED | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0), file_.get(),
                     static_cast<off_t>(allocation.file_offset));
  if (start == MAP_FAILED) fail_to_map("the program", allocation.size);
  allocations_[static_cast<std::byte*>(start)] = allocation;
  return start;
}

void AddressSpace::unmap(void* start) {
  const auto found = allocations_.find(static_cast<std::byte*>(start));
  if (found == allocations_.end() || found->second.owner != Allocation::Owner::mapping) {
    refuse(Status::bad_argument, "nothing is mapped at {}", start);
  }
  mprotect(start, found->second.size, PROT_NONE);
  allocations_.erase(found);
}

void AddressSpace::forget_mappings(void* start, Bytes length) {
  auto* const first = static_cast<std::byte*>(start);
  allocations_.erase(allocations_.lower_bound(first), allocations_.lower_bound(first + length));
}

bool AddressSpace::is_mapped(RegionId region) const {
  return std::ranges::any_of(
      allocations_, [&](const auto& entry) { return entry.second.address.region == region; });
}

void* AddressSpace::allocate(Device* device, Bytes size, MemoryKind kind, Allocation::Owner owner) {
  Allocation allocation = commit(device, size, kind);
  allocation.owner = owner;
  try {
    return map(allocation);
  } catch (const Refusal&) {
    release(allocation);
    throw;
  }
}

void AddressSpace::free(void* start, Allocation::Owner owner) {
  const auto found = allocations_.find(static_cast<std::byte*>(start));
  if (found == allocations_.end() || found->second.owner != owner) {
    refuse(Status::bad_argument, "{} is not the start of an allocation of the caller's", start);
  }
  const Allocation allocation = found->second;
  allocations_.erase(found);
  munmap(start, allocation.size);
  release(allocation);
}

void AddressSpace::free_all_on(const Device& device) {
  std::vector<void*> starts;
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.device == &device && allocation.owner == Allocation::Owner::program) {
      starts.push_back(start);
    }
  }
  for (void* start : starts) free(start, Allocation::Owner::program);
}

std::optional<Allocation> AddressSpace::find(const void* pointer, Bytes length,
                                             const char* role) const {
  if (pointer == nullptr) refuse(Status::null_pointer, "the {} is null", role);
  auto found = allocations_.upper_bound(static_cast<const std::byte*>(pointer));
  if (found == allocations_.begin()) return std::nullopt;
  --found;
  Allocation part = found->second;
  const Bytes skipped =
      reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(found->first);
  if (skipped >= part.size) return std::nullopt;
  if (length > part.size - skipped) {
    refuse(Status::bad_argument, "the {} needs {} bytes of {}, which has {}", role,
           skipped + length,
           part.owner == Allocation::Owner::communicator ? "the communicator's buffer"
                                                         : "its allocation",
           part.size);
  }
  part.size -= skipped;
  part.address.offset += skipped;
  part.file_offset += skipped;
  return part;
}

Address AddressSpace::on_device(const Device& device, const void* pointer, Bytes length,
                                const char* role) const {
  const std::optional<Allocation> part = find(pointer, length, role);
  if (!is_on_device(part)) {
    refuse(Status::bad_argument, "the {} at {} is not device memory", role, pointer);
  }
  if (part->device != &device) {
    refuse(Status::bad_argument, "the {} is on device {}, not on device {}", role, part->device->id,
           device.id);
  }
  return part->address;
}

void* AddressSpace::view(const void* pointer, Bytes length) {
  const std::optional<Allocation> part = find(pointer, length, "operand");
  if (!is_on_device(part)) refuse(Status::bad_argument, "{} is not device memory", pointer);
  const auto [region, skipped] = part->address;
  std::span<std::byte>& whole = views_[region];
  if (whole.empty()) {
    void* start = mmap(nullptr, skipped + part->size, read_write, MAP_SHARED | MAP_NORESERVE,
                       file_.get(), static_cast<off_t>(part->file_offset - skipped));
    if (start == MAP_FAILED) fail_system_call("map device memory for the host");
    whole = {static_cast<std::byte*>(start), skipped + part->size};
  }
  return &whole[skipped];
}

void AddressSpace::copy(void* to, const void* from, Bytes length) {
  const std::optional<Allocation> target = find(to, length, "destination");
  const std::optional<Allocation> source = find(from, length, "source");
  if (is_on_device(source))
    runtime_.ask(source->device, TouchMemory{source->address, length, false});
  if (is_on_device(target))
    runtime_.ask(target->device, TouchMemory{target->address, length, true});
  Runtime::unlocked([&] {
    if (is_on_device(source) && is_on_device(target)) {
      std::vector<char> chunk(std::min(length, copy_chunk));
      for (Bytes done = 0; done < length; done += chunk.size()) {
        const Bytes part = std::min<Bytes>(chunk.size(), length - done);
        move_all(pread, file_, chunk.data(), part, source->file_offset + done);
        move_all(pwrite, file_, chunk.data(), part, target->file_offset + done);
      }
    } else if (is_on_device(source)) {
      move_all(pread, file_, static_cast<char*>(to), length, source->file_offset);
    } else if (is_on_device(target)) {
      move_all(pwrite, file_, static_cast<const char*>(from), length, target->file_offset);
    } else {
      std::memmove(to, from, length);
    }
  });
}

void AddressSpace::fill(void* to, int value, Bytes length) {
  const std::optional<Allocation> target = find(to, length, "destination");
  if (!is_on_device(target)) {
    std::memset(to, value, length);
    return;
  }
  runtime_.ask(target->device, TouchMemory{target->address, length, true});
  const std::vector<char> chunk(std::min(length, copy_chunk), static_cast<char>(value));
  Runtime::unlocked([&] {
    for (Bytes done = 0; done < length; done += chunk.size()) {
      move_all(pwrite, file_, chunk.data(), std::min<Bytes>(chunk.size(), length - done),
               target->file_offset + done);
    }
  });
}

void AddressSpace::begin_kernel(const Device& device) {
  if (kernels_running_[&device]++ == 0) protect_all(device, read_write);
}

void AddressSpace::end_kernel(const Device& device) {
  if (--kernels_running_[&device] == 0) protect_all(device, PROT_NONE);
}

void AddressSpace::protect_all(const Device& device, int protection) {
  for (const auto& [start, allocation] : allocations_) {
    if (allocation.device == &device) mprotect(start, allocation.size, protection);
  }
}

}  // namespace plait::cann
