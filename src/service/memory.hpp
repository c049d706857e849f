// Host memory that stands for the buffers of a group's ranks.
#pragma once

#include <span>
#include <vector>

#include "plait/simulation.hpp"
#include "service/plan.hpp"

namespace plait {

class GroupMemory {
 public:
  /// All zeros. Throws InputError if the operator cannot run in place.
  GroupMemory(const Calls& calls, Placement placement);
  GroupMemory(GroupMemory&&) = default;

  std::span<std::byte> input(Rank rank) const { return ranks_[rank].input; }
  std::span<std::byte> output(Rank rank) const { return ranks_[rank].output; }
  GroupBuffers buffers() const;

 private:
  struct RankMemory {
    std::vector<std::byte> storage;
    std::span<std::byte> input;
    std::span<std::byte> output;
  };
  std::vector<RankMemory> ranks_;
};

}  // namespace plait
