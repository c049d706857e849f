// Prints the rows of replay/step_rows.hpp.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/table.hpp"

namespace plait::cli {

/// For this --format, the columns that these rows have. In the table for people, `leading` columns
/// take the place of those that name the workload, topology and algorithm. In JSON and CSV they
/// come last.
Table step_table(std::span<const Json> rows, std::string_view format,
                 const std::vector<Column>& leading = {});

/// For people: a line for compute, each kind of traffic and the bubble, and a column for each row.
std::string breakdown_text(std::span<const Json> rows);

/// A short name for each row, from what tells it from the others.
std::vector<std::string> row_labels(std::span<const Json> rows);
/// What people call a member of `breakdown_ms`.
std::string part_title(const std::string& part);

struct Remarks {
  std::vector<std::string> notes{};
  std::vector<std::string> warnings{};
};

/// The rows' notes and warnings, each once, with a warning for each row that does not fit.
Remarks remarks_on(std::span<const Json> rows);
/// Writes them to standard error.
void report_remarks(const Remarks& remarks);
void report_remarks(std::span<const Json> rows);

}  // namespace plait::cli
