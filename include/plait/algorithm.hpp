// Algorithms of your own, in a plugin. `plait op new DIR` writes one to start from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "plait/collective.hpp"
#include "plait/fabric.hpp"

namespace plait {

/// A communicator, as all its ranks know it.
struct Hardware {
  int ranks = 0;
  /// Between any two different ranks.
  std::function<Link(Rank, Rank)> link;
  Limits limits{};
};

/// Threads may call its functions at once, and Plait may keep and replay what `run` enqueues. So
/// they must depend on their arguments alone.
struct CustomAlgorithm {
  /// Lower-case letters, digits, '_' and '-'.
  std::string name;
  std::string summary;
  std::vector<Op> ops;
  /// Enqueues the part of the fabric's rank.
  std::function<void(Fabric&, const Hardware&, const Call&)> run;
  /// Why it cannot serve a call of one of its operators, if so. All ranks must answer alike.
  std::function<std::optional<std::string>(const Hardware&, const Call&)> obstacle{};
  /// What its reductions promise. It is ruled out where more is asked for.
  Determinism determinism = Determinism::repeatable;
};

/// What PLAIT_PLUGIN exports. The first two members keep their places in every release.
struct PluginEntry {
  static constexpr std::uint32_t present_version = 1;
  /// Tells standard libraries, and their debug modes, apart.
  static constexpr std::uint32_t present_layout = sizeof(CustomAlgorithm) << 16 | sizeof(Call);
  /// The release that the caller was linked with, as "0.1.0".
  static const char* linked_release();

  std::uint32_t version = present_version;
  const char* (*release)() = linked_release;
  std::uint32_t layout = present_layout;
  std::vector<CustomAlgorithm> (*algorithms)() = nullptr;
};

}  // namespace plait

/// Lists a plugin's algorithms, as `PLAIT_PLUGIN({.name = "mine", ...}, {...});`. Use it once, at
/// global scope, and link the plugin with Plait::plugin.
#define PLAIT_PLUGIN(...)                                                                    \
  extern "C" __attribute__((visibility("default"))) const ::plait::PluginEntry plait_plugin; \
  const ::plait::PluginEntry plait_plugin {                                                  \
    .algorithms = [] { return std::vector<::plait::CustomAlgorithm>{__VA_ARGS__}; }          \
  }
