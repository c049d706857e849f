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
  /// Null `data` holds nothing.
  RegionId add(Rank device, Bytes size, std::byte* data);
  RegionId add_paged(Rank device, Bytes size);
  void remove(RegionId id);

  /// Why the copy, reduction or transfer cannot be done, if so.
  std::optional<std::string> obstacle(const DeviceTask& task) const;
  /// Does it. It must have no obstacle.
  void move(const DeviceTask& task);

 private:
  struct Allocation {
    Rank device = 0;
    Bytes size = 0;
    std::byte* data = nullptr;
    bool paged = false;
    std::unordered_map<Bytes, std::vector<std::byte>> pages{};
  };

  /// As many of `length` bytes from `address` on as lie side by side, or none if it holds none.
  std::span<std::byte> stretch(Address address, Bytes length);

  std::unordered_map<RegionId, Allocation> regions_;
  std::uint32_t regions_added_ = 0;
};

}  // namespace plait::sim
