// Device and pinned memory. Both are ranges of one sparse file that the simulator maps too. The
// host faults if it dereferences device memory, as it does on the hardware.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "virtual_cann/protocol/socket.hpp"

namespace plait::cann {

class Runtime;
struct Device;

struct Allocation {
  enum class Owner { program, communicator, mapping };

  /// Null for pinned memory.
  Device* device = nullptr;
  Owner owner = Owner::program;
  Bytes size = 0;
  /// Where it starts in the simulator, and in the file.
  Address address{};
  Bytes file_offset = 0;
};

class AddressSpace {
 public:
  explicit AddressSpace(Runtime& runtime);
  const File& file() const { return file_; }

  /// These two obtain and give back memory that has no address yet.
  Allocation commit(Device* device, Bytes size, MemoryKind kind);
  void release(const Allocation& allocation);
  /// Gives the memory an address: `at`, unless that is null.
  void* map(const Allocation& allocation, void* at = nullptr);
  /// Leaves the addresses reserved.
  void unmap(void* start);
  void forget_mappings(void* start, Bytes length);
  bool is_mapped(RegionId region) const;

  void* allocate(Device* device, Bytes size, MemoryKind kind, Allocation::Owner owner);
  void free(void* start, Allocation::Owner owner);
  /// Frees what the program has allocated on the device.
  void free_all_on(const Device& device);

  /// The part of an allocation from `pointer` on, or nothing for ordinary host memory. Refuses a
  /// range that runs past the allocation's end.
  std::optional<Allocation> find(const void* pointer, Bytes length, const char* role) const;
  /// The simulator's address for a range, which must be memory of that device.
  Address on_device(const Device& device, const void* pointer, Bytes length,
                    const char* role) const;

  /// A second address for a range of device memory, which the host may dereference.
  void* view(const void* pointer, Bytes length);

  /// Synchronous, between memory of any kind.
  void copy(void* to, const void* from, Bytes length);
  void fill(void* to, int value, Bytes length);

  /// Kernels run in this process, and may dereference their device's memory while they do.
  void begin_kernel(const Device& device);
  void end_kernel(const Device& device);

 private:
  void protect_all(const Device& device, int protection);

  Runtime& runtime_;
  File file_;
  Bytes file_size_ = 0;
  std::map<std::byte*, Allocation, std::less<>> allocations_;
  std::map<RegionId, std::span<std::byte>> views_;
  std::map<const Device*, int> kernels_running_;
};

}  // namespace plait::cann
