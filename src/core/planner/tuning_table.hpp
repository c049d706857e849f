// What `plait tune` found fastest, for `auto` to look up. The format is in docs/algorithms.md.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/algorithms/team.hpp"
#include "plait/collective.hpp"

namespace plait {

struct TuningTable {
  static constexpr int version = 1;

  struct Row {
    Op op = Op::allreduce;
    /// The sizes that it covers, ends included, counted as `plait predict --bytes` counts them.
    Bytes from = 0;
    Bytes to = 0;
    std::string algorithm;
    /// PLAIT_MODE=auto hands these calls to the vendor's library.
    bool vendor = false;
    /// Its line in the file that it was read from, for error messages.
    int line = 0;
  };

  /// The rows for communicators of one shape.
  struct Section {
    std::string product;
    /// How many of the communicator's ranks each of its servers has.
    std::vector<int> servers;
    std::vector<Row> rows;
  };

  std::vector<Section> sections;

  /// A section for the team's shape, with no rows yet.
  static Section section_for(const Team& team);
  /// Throws InputError, with file and line.
  static TuningTable parse(std::string_view text, std::string_view name_in_errors);
  std::string write() const;

  /// Null if no section has the team's shape.
  const Section* find(const Team& team) const;
};

/// Null if no row covers the call. Operators with counts have none.
const TuningTable::Row* row_for(const TuningTable::Section& section, const Call& call);

}  // namespace plait
