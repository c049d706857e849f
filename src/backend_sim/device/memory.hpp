// The memory of simulated devices, and what tasks do to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/fabric/device_task.hpp"

namespace plait::sim {

/// Fills memory that nobody has written. It is NaN in every floating-point type.
inline constexpr std::byte poison{0xFF};

class Memory {
 public:
  /// With null `data`, tasks on the region move nothing.
  RegionId add(Rank device, Bytes size, std::byte* data);
  /// Its pages are allocated, full of poison, when they are first touched.
  RegionId add_paged(Rank device, Bytes size);
  void remove(RegionId id);

  /// Why the copy, reduction or transfer cannot be done, if so.
  std::optional<std::string> obstacle(const DeviceTask& task) const;
  /// Moves or reduces the task's bytes. The task must have no obstacle.
  void move(const DeviceTask& task);

 private:
  struct Allocation {
    Rank device = 0;
    Bytes size = 0;
    std::byte* data = nullptr;
    bool paged = false;
    std::unordered_map<Bytes, std::vector<std::byte>> pages{};
  };

  /// The bytes from `address` on, up to `length` or the end of the page. Empty without data.
  std::span<std::byte> contiguous(Address address, Bytes length);

  std::unordered_map<RegionId, Allocation> regions_;
  std::uint32_t regions_added_ = 0;
};

}  // namespace plait::sim
