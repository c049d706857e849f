// The options that several commands share. Each group declares itself, and reads what it was given.
// Reading throws InputError.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "core/algorithms/team.hpp"
#include "core/planner/planner.hpp"
#include "plait/error.hpp"
#include "plait/predict.hpp"
#include "service/predictor.hpp"

namespace plait::cli {

/// Calls `read`, and puts the flag's name before the message of an InputError.
template <class Read>
auto reading(std::string_view flag, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(std::string(flag) + ": " + error.what());
  }
}

/// -t and --product.
struct TopologyFlags {
  std::string topology;
  std::string product;

  void declare(Options& options);
  Cluster load() const;
};

/// --op, --bytes, --counts, --dtype, --reduce and --root.
struct CollectiveFlags {
  std::string op;
  std::string bytes;
  std::string counts;
  std::string dtype = "fp32";
  std::string reduce = "sum";
  int root = 0;

  void declare(Options& options);
  /// For each size in bytes, on groups of so many ranks.
  std::vector<Collectives> collectives(const std::vector<int>& ranks) const;
};

/// --engine, and what libhccl.so reads from its environment: --buffsize, --deterministic,
/// --hccl-algo, --prefer, --tuning-file, --plugin, --expansion-mode and --retry-enable. Each of
/// those defaults to its variable.
struct SettingsFlags {
  std::string engine;
  std::string buffsize;
  std::string deterministic;
  std::string hccl_algo;
  std::string prefer;
  std::string tuning_file;
  std::vector<std::string> plugins;
  std::string expansion_mode;
  std::string retry_enable{};

  void declare(Options& options);
  Settings settings() const;
};

/// The same, and --ranks.
struct TeamFlags : SettingsFlags {
  std::string ranks;

  void declare(Options& options);
  Settings settings(const Cluster& cluster) const;
  /// For `algorithm`: without --engine, stock runs on the vendor's engine and all else on Plait's.
  Team team(const Cluster& cluster, std::string_view algorithm = "auto") const;
  PlannerOptions planner_options() const;
};

/// --ranks, repeated, or --groups.
struct GroupFlags {
  std::vector<std::string> ranks;
  std::string groups;

  void declare(Options& options);
  /// None means the whole cluster as one.
  std::vector<std::vector<Rank>> members(const Cluster& cluster) const;
};

/// --algo
struct AlgorithmFlag {
  /// Set it to the command's default.
  std::string algo = "auto";

  void declare(Options& options);
  /// The comma list, in lower case and without repeats.
  std::vector<std::string> names() const;
};

}  // namespace plait::cli
