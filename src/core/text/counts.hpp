// Element counts from a CSV file. Errors are InputErrors that name file and line.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::text {

/// The element counts of a V operator.
struct Counts {
  std::size_t rows = 0;
  std::size_t columns = 0;
  /// Row after row.
  std::vector<Count> values;
};

/// Rows of equal length. A title, a header, and labels or notes at the ends of rows are skipped.
/// Labels that number the ranks, as "to 3" does, set the order.
Counts parse_counts(std::string_view text, std::string_view name_in_errors);
Counts read_counts(const std::string& path);

}  // namespace plait::text
