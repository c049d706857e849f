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

/// What a plan rests on that a program may change between calls.
struct Numerics {
  Determinism determinism = Determinism::none;
  /// Only while floats overflow to infinity.
  bool roce_reduces = true;

  auto operator<=>(const Numerics&) const = default;
};

struct Plan {
  bool forward = false;
  bool deterministic = true;
  /// Kept until the first run, which alone may wait for peers to turn it into the executable.
  std::optional<Schedule> schedule;
  std::unique_ptr<Executable> executable;
};

class PlanCache {
 public:
  /// Every argument counts but the addresses of the buffers, the communicator and the stream.
  Plan* find(const PlaitCall& call, int ranks, Numerics numerics);
  /// For the call that find() has just missed.
  Plan& add(Plan plan);

  /// A program whose counts change with every call would otherwise use ever more memory.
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
