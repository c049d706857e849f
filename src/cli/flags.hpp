// Declares the flags that several commands share. service/arguments.hpp parses their values.
#pragma once

#include <string>

#include "cli/command.hpp"
#include "service/arguments.hpp"

namespace plait::cli {

/// -t and --product.
struct TopologyFlags {
  std::string topology;
  std::string product;

  void declare(Options& options);
  /// Throws InputError.
  Cluster load() const;
};

/// --op, --bytes, --counts, --dtype, --reduce and --root.
void add_collective_flags(Options& options, CollectiveArguments& arguments);

/// --engine, and a flag for each environment variable that changes what libhccl.so does.
void add_library_flags(Options& options, SettingsArguments& arguments);

/// --exact, --effort and --simulator.
void add_simulator_flags(Options& options, SettingsArguments& arguments);

/// --ranks, which may be repeated, and --groups.
void add_group_flags(Options& options, GroupArguments& arguments);

/// --algo. The list's present value is the command's default.
void add_algorithm_flag(Options& options, std::string& list);

}  // namespace plait::cli
