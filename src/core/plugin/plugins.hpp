// Loads users' algorithms, for the command line and libhccl.so alike.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/algorithms/algorithm.hpp"

namespace plait {

struct Plugins {
  /// For PlannerOptions::extra.
  std::vector<Algorithm> algorithms;
  /// A hash of the files' contents, by which ranks check that they have loaded the same plugins. It
  /// is 0 without plugins.
  std::uint64_t digest = 0;
};

/// Runs the files' code, which stays loaded. A file named twice counts once. Throws InputError for
/// what is no plugin of this release, and for an algorithm whose name is taken.
Plugins load_plugins(std::span<const std::string> paths);

/// Splits the value of PLAIT_PLUGINS, which may be null, at its colons.
std::vector<std::string> plugin_paths(const char* list);

}  // namespace plait
