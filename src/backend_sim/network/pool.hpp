#pragma once

#include <cstdint>
#include <vector>

namespace plait::sim {

inline constexpr std::uint32_t no_id = ~std::uint32_t{0};

/// Objects with small ids, which are reused. An object that is released and taken again keeps its
/// old contents, so its vectors need not allocate again. `take` invalidates references.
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
  /// Counts released objects too, so it is a bound on all ids.
  std::uint32_t size() const { return static_cast<std::uint32_t>(items_.size()); }

 private:
  std::vector<T> items_;
  std::vector<std::uint32_t> free_;
};

}  // namespace plait::sim
