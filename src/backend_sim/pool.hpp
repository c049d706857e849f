#pragma once

#include <cstdint>
#include <vector>

namespace plait::sim {

inline constexpr std::uint32_t nobody = ~std::uint32_t{0};

/// Objects known by small numbers. One that is released and taken again keeps its old contents,
/// and so its allocations. `take` invalidates references.
template <class T>
class Pool {
 public:
  std::uint32_t take() {
    if (free_.empty()) {
      items_.emplace_back();
      return size() - 1;
    }
    const std::uint32_t id = free_.back();
    free_.pop_back();
    return id;
  }
  void release(std::uint32_t id) { free_.push_back(id); }

  T& operator[](std::uint32_t id) { return items_[id]; }
  const T& operator[](std::uint32_t id) const { return items_[id]; }
  /// Taken or not.
  std::uint32_t size() const { return static_cast<std::uint32_t>(items_.size()); }

 private:
  std::vector<T> items_;
  std::vector<std::uint32_t> free_;
};

}  // namespace plait::sim
