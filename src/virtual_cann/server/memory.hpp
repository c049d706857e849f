// The memory that processes share with the simulator, and each device's capacity.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend_sim/machine.hpp"
#include "virtual_cann/server/job_state.hpp"

namespace plait::cann {

class DeviceMemory {
 public:
  DeviceMemory(const Cluster& cluster, sim::Machine& machine, verify::RaceChecker& checker);

  RegionId allocate(const Caller& caller, const Allocate& request);
  /// Memory for the vendor's messages, which no process sees and no device is charged for. One
  /// `release` removes it.
  RegionId add_staging(Rank device, Bytes size);
  /// Gives the device its capacity back at once, and unmaps the region when no pending step holds
  /// it. Returns whether one still does.
  bool free(RegionId region);
  void free_all_of(const Process& process);
  MemoryUse use(Rank device) const;

  /// Keeps the region mapped until a matching `release`. Refuses a range that is not allocated.
  void hold(Address address, Bytes length);
  void release(RegionId region);

  /// The bytes of the range. Each page of an HCCL buffer is filled with NaNs when it is first
  /// touched, so that reading unwritten scratch shows, and an unused page costs no memory.
  std::byte* touch(Address address, Bytes length);
  bool is_pinned(RegionId region) const;
  std::string describe(Address address, Bytes length) const;

 private:
  struct Block {
    const Process* owner = nullptr;
    Rank device = 0;
    MemoryKind kind = MemoryKind::device;
    Bytes size = 0;
    std::byte* data = nullptr;
    /// The allocation itself counts as one holder.
    std::uint64_t holders = 1;
    std::vector<bool> poisoned{};
  };

  sim::Machine& machine_;
  verify::RaceChecker& checker_;
  Bytes capacity_;
  std::unordered_map<Rank, Bytes> used_;
  std::unordered_map<RegionId, Block> blocks_;
};

}  // namespace plait::cann
