// The columns in which `plait predict` prints its rows.
#pragma once

#include <span>
#include <string_view>

#include "cli/table.hpp"

namespace plait::cli {

/// JSON and CSV always have this column. The table for people has it only if some row is
/// approximate.
Column approximate_column(std::span<const Json> rows);

/// For this --format, the columns that every result has, and the optional ones that these have.
Table results_table(std::span<const Json> rows, std::string_view format);

}  // namespace plait::cli
