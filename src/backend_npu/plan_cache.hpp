// What was decided for each shape of call, so that a repeated call plans and allocates nothing.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "backend_npu/launcher.hpp"

namespace plait::npu {

/// The settings that a plan depends on and that a program may change between calls.
struct Numerics {
  Determinism determinism = Determinism::none;
  /// RoCE can reduce in flight only while the device is in INF/NaN mode.
  bool roce_reduces = true;
  /// The call's buffers lie in symmetric memory.
  bool symmetric = false;

  auto operator<=>(const Numerics&) const = default;
};

struct Plan {
  bool forward = false;
  bool deterministic = true;
  /// Kept until the first run turns it into the executable, which may wait for peers' channels.
  std::optional<Schedule> schedule;
  std::unique_ptr<Executable> executable;
};

class PlanCache {
 public:
  /// Null if there is no plan yet. The key is every argument except the buffers' addresses, the
  /// communicator and the stream.
  Plan* find(const PlaitCall& call, int ranks, Numerics numerics);
  /// For the call that find() has just missed.
  Plan& add(Plan plan);

  /// Whether it is time to clear it. Otherwise a program whose counts change with every call would
  /// use ever more memory.
  bool full() const;
  void clear();

 private:
  using Key = std::vector<std::uint64_t>;
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  Key key_;
  std::unordered_map<Key, Plan, Hash> plans_;
  Bytes bytes_ = 0;
};

}  // namespace plait::npu
