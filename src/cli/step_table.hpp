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

/// Writes the rows' notes and warnings to standard error, each once, and which rows do not fit.
void report_remarks(std::span<const Json> rows);

}  // namespace plait::cli
