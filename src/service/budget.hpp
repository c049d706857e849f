// Refuses simulations that this machine has no memory for, or that would take very long.
#pragma once

#include <optional>
#include <string>

#include "backend_sim/host_usage.hpp"

namespace plait {

/// How a set of independent simulations may use the machine.
struct BudgetOptions {
  /// How many run at once. By default, one for each core.
  std::optional<int> jobs{};
  /// Nothing is refused.
  bool force = false;
};

/// Adds up simulations as they are planned. Planning a large one takes long too, so plan the
/// largest first: if it is refused, no time has gone into the others.
class Budget {
 public:
  explicit Budget(const BudgetOptions& options);

  /// Unless forced, throws InputError if this simulation would exceed the machine's memory, or if
  /// all so far would take over half an hour. The message calls it `label`.
  void spend(const std::string& label, const HostUsage& cost);

 private:
  bool forced_;
  int cores_;
  double memory_;
  Seconds total_ = 0;
  Seconds longest_ = 0;
  std::string longest_label_;
};

}  // namespace plait
