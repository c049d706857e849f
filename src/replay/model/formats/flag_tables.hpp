// The flags that are one field of a Training each. Reading and writing flags both go by these.
#pragma once

#include <string_view>
#include <vector>

#include "replay/model/training.hpp"

namespace plait::replay::model {

struct NumberFlag {
  std::string_view name;
  int* field = nullptr;
  int least = 1;
  int most = widest;
};

struct SwitchFlag {
  std::string_view name;
  bool* field = nullptr;
  /// What the field is if the flag is given.
  bool value = true;
};

std::vector<NumberFlag> number_flags(Training& training);
std::vector<SwitchFlag> switch_flags(Training& training);

/// Flags that change a step's time or memory in a way that Plait does not model.
const std::vector<std::string_view>& unmodelled_flags();

}  // namespace plait::replay::model
