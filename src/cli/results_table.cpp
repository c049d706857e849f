#include "cli/results_table.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace plait::cli {

Column approximate_column(std::span<const Json> rows) {
  const bool any =
      std::ranges::any_of(rows, [](const Json& row) { return row.at("approximate").get<bool>(); });
  return {"approximate", any ? "approximate" : ""};
}

Table results_table(std::span<const Json> rows, std::string_view format) {
  const bool says_more = std::ranges::any_of(
      rows, [](const Json& row) { return row.at("requested") != row.at("algorithm"); });
  std::vector<Column> columns{{"op"},
                              {"ranks"},
                              {.key = "bytes", .heading = "size", .is_size = true},
                              {"dtype"},
                              {"requested", says_more ? "asked" : ""},
                              {"algorithm", "algorithm"},
                              {"engine", "engine"},
                              {"time_us", "time us"},
                              {"algbw_GBps", "algbw GB/s"},
                              {"busbw_GBps", "busbw GB/s"},
                              {"bound_us", "bound us"},
                              {"bottleneck", "bottleneck"},
                              approximate_column(rows),
                              {"low_us", "low us"},
                              {"high_us", "high us"},
                              {"validated"},
                              {"confidence", "confidence"}};
  for (const Column& extra : std::vector<Column>{{"groups", "groups"},
                                                 {"last_group", "last"},
                                                 {"by_group"},
                                                 {"check", "check"},
                                                 {"reason"},
                                                 {"candidates"}}) {
    if (!rows.empty() && rows.front().contains(extra.key)) columns.push_back(extra);
  }
  // In the table, the library stands beside the algorithm. In CSV it comes last, since programs may
  // rely on the places of the other columns.
  const auto place =
      format == "table" ? std::ranges::find(columns, "algorithm", &Column::key) : columns.end();
  columns.insert(place, {"library", "library"});
  for (int order = 0; const char* key : {"confidence", "approximate", "bottleneck", "library",
                                         "engine", "algorithm"}) {
    std::ranges::find(columns, key, &Column::key)->footnote_order = ++order;
  }
  return Table(std::move(columns), rows);
}

}  // namespace plait::cli
