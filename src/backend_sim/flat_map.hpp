// A hash table for the executor's inner loop, where std::unordered_map's allocations dominate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace plait::sim {

/// Spreads every bit of `value` over the result: the finaliser of SplitMix64.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
  return value ^ (value >> 31);
}

/// Extends a hash of a sequence.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  return scramble(hash * 0x9E3779B97F4A7C15 + value + 1);
}

/// Open addressing with linear probing. Any change invalidates pointers to values.
template <class Key, class Value>
class FlatMap {
 public:
  Value* find(Key key) {
    Slot& slot = slots_[position(key)];
    return slot.used ? &slot.value : nullptr;
  }

  /// The key's value, and whether it had to be added.
  std::pair<Value*, bool> try_emplace(Key key, const Value& value) {
    if (size_ * 3 > slots_.size()) grow();
    Slot& slot = slots_[position(key)];
    if (slot.used) return {&slot.value, false};
    slot = {key, value, true};
    ++size_;
    return {&slot.value, true};
  }

  void erase(Key key) {
    std::size_t hole = position(key);
    if (!slots_[hole].used) return;
    --size_;
    // Moves up each later entry that the hole would cut off from its home.
    for (std::size_t at = (hole + 1) & mask(); slots_[at].used; at = (at + 1) & mask()) {
      if (((at - home(slots_[at].key)) & mask()) < ((at - hole) & mask())) continue;
      slots_[hole] = slots_[at];
      hole = at;
    }
    slots_[hole].used = false;
  }

  template <class Visit>
  void for_each(Visit&& visit) const {
    for (const Slot& slot : slots_) {
      if (slot.used) visit(slot.key, slot.value);
    }
  }

 private:
  struct Slot {
    Key key{};
    Value value{};
    bool used = false;
  };

  std::size_t mask() const { return slots_.size() - 1; }
  std::size_t home(Key key) const { return scramble(static_cast<std::uint64_t>(key)) & mask(); }
  std::size_t position(Key key) const {
    std::size_t at = home(key);
    while (slots_[at].used && slots_[at].key != key) at = (at + 1) & mask();
    return at;
  }
  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    for (const Slot& slot : old) {
      if (slot.used) slots_[position(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  std::size_t size_ = 0;
};

}  // namespace plait::sim
