#include "core/plugin/plugins.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

constexpr Bytes largest_plugin = Bytes{1} << 30;

// Whatever a plugin throws is a bug of its own, and must reach the user under its name.
template <class Action>
auto guarded(const std::string& algorithm, Action action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    throw RuleViolation(fmt::format("{} threw an exception: {}", algorithm, error.what()));
  } catch (...) {
    throw RuleViolation(fmt::format("{} threw something that is no exception", algorithm));
  }
}

std::optional<std::string> obstacle_to(const CustomAlgorithm& custom, const Team& team,
                                       const Call& call) {
  if (std::ranges::find(custom.ops, call.op) == custom.ops.end()) return not_served(call);
  if (reduces(call.op) && custom.determinism < team.determinism()) {
    return fmt::format("it does not promise the bits of HCCL_DETERMINISTIC={}",
                       name(team.determinism()));
  }
  if (!custom.obstacle) return std::nullopt;
  return guarded(custom.name, [&] { return custom.obstacle(hardware_of(team), call); });
}

Algorithm adopt(const CustomAlgorithm& custom) {
  Algorithm algorithm;
  algorithm.name = custom.name;
  algorithm.summary = custom.summary;
  algorithm.obstacle = [custom](const Team& team, const Call& call) {
    return obstacle_to(custom, team, call);
  };
  algorithm.run = [custom](Fabric& fabric, const Team& team, const Call& call) {
    guarded(custom.name, [&] { custom.run(fabric, hardware_of(team), call); });
  };
  return algorithm;
}

const PluginEntry& open_plugin(const std::string& path) {
  // Without a slash, dlopen would search the library path.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) text::fail_at(path, 0, fmt::format("cannot be loaded: {}", dlerror()));
  const auto* entry = static_cast<const PluginEntry*>(dlsym(library, "plait_plugin"));
  if (entry == nullptr) text::fail_at(path, 0, "is no Plait plugin: it does not use PLAIT_PLUGIN");

  const std::string_view ours = PluginEntry::linked_release();
  if (entry->version != PluginEntry::present_version) {
    text::fail_at(
        path, 0,
        fmt::format("is a plugin of version {}, but Plait {} takes version {}; rebuild it",
                    entry->version, ours, PluginEntry::present_version));
  }
  // A plugin holds its own copy of Fabric's code, which builds tasks in the form of its release.
  if (entry->release() != ours) {
    text::fail_at(path, 0,
                  fmt::format("was built with Plait version {}, but this is {}; rebuild it",
                              entry->release(), ours));
  }
  if (entry->layout != PluginEntry::present_layout) {
    text::fail_at(path, 0,
                  "was built with another C++ standard library than Plait, or another mode of it, "
                  "such as _GLIBCXX_USE_CXX11_ABI=0; rebuild it");
  }
  return *entry;
}

std::optional<std::string> defect_of(const CustomAlgorithm& custom,
                                     std::span<const Algorithm> loaded) {
  const std::string& name = custom.name;
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") != name.npos) {
    return "needs a name of lower-case letters, digits, '_' and '-'";
  }
  const auto is_namesake = [&](std::string_view other) { return text::same_name(name, other); };
  if (std::ranges::any_of(std::array{"all", "auto", "best", "deployed", "stock", "vendor"},
                          is_namesake) ||
      std::ranges::any_of(builtin_algorithms(), is_namesake, &Algorithm::name) ||
      std::ranges::any_of(loaded, is_namesake, &Algorithm::name)) {
    return "has a name that is taken";
  }
  if (custom.ops.empty() || !custom.run) return "needs both `ops` and `run`";
  return std::nullopt;
}

}  // namespace

Plugins load_plugins(std::span<const std::string> paths) {
  Plugins plugins;
  std::set<const PluginEntry*> seen;
  for (const std::string& path : paths) {
    const std::size_t contents = std::hash<std::string>{}(text::read_bytes(path, largest_plugin));
    const PluginEntry& entry = open_plugin(path);
    if (!seen.insert(&entry).second) continue;
    plugins.digest = plugins.digest * 31 + contents;
    for (const CustomAlgorithm& custom : guarded(path, entry.algorithms)) {
      if (const auto defect = defect_of(custom, plugins.algorithms)) {
        text::fail_at(path, 0,
                      fmt::format("its algorithm {} {}", text::quote(custom.name), *defect));
      }
      plugins.algorithms.push_back(adopt(custom));
    }
  }
  return plugins;
}

std::vector<std::string> plugin_paths(const char* list) {
  std::vector<std::string> paths;
  for (std::string_view rest = list != nullptr ? list : ""; !rest.empty();) {
    const std::size_t length = std::min(rest.find(':'), rest.size());
    if (length > 0) paths.emplace_back(rest.substr(0, length));
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  return paths;
}

}  // namespace plait
