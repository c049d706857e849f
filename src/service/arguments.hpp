// Turns arguments as users write them, such as "1KiB:1GiB" or "0-3,8", into the parts of a request.
// The command's flags and Python's keywords have the same meanings, so both are read here. An empty
// string stands for an argument that was not given. Every parser throws InputError, and its message
// names the argument by its flag.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/error.hpp"
#include "service/request.hpp"

namespace plait {

/// Returns what `action` does, and puts "`prefix`: " before the message of its InputError.
template <class Action>
auto with_error_prefix(std::string_view prefix, Action action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(std::string(prefix) + ": " + error.what());
  }
}

struct CollectiveArguments {
  std::string op;
  std::string bytes{};
  /// The path of a CSV file.
  std::string counts_file{};
  /// The counts themselves, in place of a file.
  std::optional<text::Counts> counts{};
  std::string dtype = "fp32";
  std::string reduce = "sum";
  int root = 0;
};

/// Reads the file of counts, if there is one.
CollectiveRequest parse_collective(const CollectiveArguments& arguments);

struct SettingsArguments {
  std::string engine{};
  std::string simulator = "fast";
  int iterations = 1;
  bool synchronised = false;
  bool symmetric = false;
  bool exact = false;
  std::string effort{};

  /// Each of the rest defaults to the environment variable that libhccl.so reads for it.
  std::string buffsize{};
  std::string deterministic{};
  std::string hccl_algo{};
  std::string prefer{};
  std::string tuning_file{};
  std::vector<std::string> plugins{};
  std::string expansion_mode{};
  std::string retry_enable{};
};

Settings parse_settings(const SettingsArguments& arguments);

/// The cluster as HCCL uses it under this process's variables, which the flags override. Warns once
/// of each variable whose effect is not modelled.
Cluster apply_vendor_variables(const Cluster& cluster, const SettingsArguments& arguments);

struct GroupArguments {
  /// A list such as "0-3,8" for each group.
  std::vector<std::string> ranks{};
  /// In place of the lists, a layout that `parse_groups` understands.
  std::string layout{};
};

/// The ranks of each group. No group at all means the whole cluster as one.
std::vector<std::vector<Rank>> parse_members(const GroupArguments& arguments,
                                             const Cluster& cluster);

/// The names of a comma list, in lower case and without repeats.
std::vector<std::string> parse_algorithms(std::string_view list);

}  // namespace plait
