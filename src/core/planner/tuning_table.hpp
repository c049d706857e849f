// What `plait tune` found fastest, for `auto` to look up. The format is in docs/algorithms.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/algorithms/team.hpp"
#include "core/forest/transfer_table.hpp"
#include "plait/collective.hpp"

namespace plait {

struct TuningTable {
  /// Version 2 adds schedules. A table without any is still written as version 1.
  static constexpr int version = 2;
  static constexpr Bytes largest_file = Bytes{64} << 20;

  struct Row {
    Op op = Op::allreduce;
    /// The sizes that it covers, ends included, counted as `plait predict --bytes` counts them.
    Bytes from = 0;
    Bytes to = 0;
    std::string algorithm;
    /// PLAIT_MODE=auto hands these calls to the vendor's library.
    bool vendor = false;
    /// For the algorithm `forest`: the position of its schedule in the section.
    std::optional<int> schedule{};
    /// Its line in the file that it was read from, for error messages.
    int line = 0;
  };

  /// The rows for communicators of one shape.
  struct Section {
    std::string product;
    /// How many of the communicator's ranks each of its servers has.
    std::vector<int> servers;
    std::vector<Row> rows;
    /// Where each rank sat when the schedules were made, as `npus_of` gives it.
    std::vector<int> npus{};
    std::vector<forest::TransferTable> schedules{};
    /// The schedules go round parts that are down, so no other algorithm may work.
    bool has_dead_parts = false;
  };

  std::vector<Section> sections;
  /// The ranks on each server of the whole cluster. It is stored only with schedules.
  std::vector<int> cluster_servers{};
  /// Of the file that it was read from, for error messages.
  std::string file{};

  /// A section for the team's shape, with no rows yet.
  static Section section_for(const Team& team);
  /// Throws InputError, with file and line.
  static TuningTable parse(std::string_view text, std::string_view name_in_errors);
  std::string write() const;

  bool has_schedules() const;
  /// Throws InputError if the table has schedules, and those were made for another cluster.
  void require_made_for(const Cluster& cluster) const;
  /// Null if no section has the team's shape. A team may be a part of the cluster, so this throws
  /// InputError only if it cannot be a part of the one that the schedules were made for.
  const Section* find(const Team& team) const;
};

/// For each rank, the number of its NPU if all those of the team's servers are counted in turn.
std::vector<int> npus_of(const Team& team);

/// Null if no row covers the call. Operators with counts have none. With dead parts, such a call
/// takes the row of the nearest size, if its operator has any.
const TuningTable::Row* row_for(const TuningTable::Section& section, const Call& call);

}  // namespace plait
