// Finds the stretches of a sequence that repeat back to back, as layers and microbatches do.
#pragma once

#include <cstddef>
#include <vector>

namespace plait::replay {

struct Repeat {
  std::size_t times = 0;
  std::vector<int> body{};

  auto operator<=>(const Repeat&) const = default;
};

/// An item below 0 stands for a repeat: -1 for the first of `repeats`, and so on.
struct RepeatedSequence {
  std::vector<int> items;
  std::vector<Repeat> repeats{};

  const Repeat& repeat_of(int item) const { return repeats.at(-1 - item); }
};

/// The items must not be negative. Repeats nest at most ten deep.
RepeatedSequence find_repeats(std::vector<int> items);

}  // namespace plait::replay
