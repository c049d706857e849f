// Rows of results, printed for people, as JSON or as CSV. Each format escapes the text in a cell.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"
#include "core/text/json.hpp"

namespace plait::cli {

struct Column {
  /// Its name in JSON and CSV.
  std::string key;
  /// Its name for people. Without one, the column appears in JSON and CSV only.
  std::string heading{};
  /// Decimals for people. JSON and CSV keep every digit.
  int decimals = 2;
  /// Shows people "64 MiB" for 67108864.
  bool is_size = false;
  /// While the text is wider than 120 characters, columns leave it in this order, from 1, and their
  /// cells follow it as footnotes. With 0, the column stays.
  int footnote_order = 0;
};

class Table {
 public:
  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}
  /// With a row for each object, from the members that the columns name.
  Table(std::vector<Column> columns, std::span<const Json> objects);

  /// A cell for each column. JSON leaves out a null one.
  void add(std::vector<Json> row);

  struct Cells {
    /// The heading, and then a cell for each row.
    std::vector<std::string> cells;
    bool is_text = false;
    int footnote_order = 0;
  };
  /// The columns that have a heading.
  std::vector<Cells> for_people() const;

  std::string text() const;
  std::string csv() const;
  /// A list with an object for each row.
  Json json() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<Json>> rows_;
};

/// Declares `--format table|json|csv`.
void add_format(Options& options, std::string& format);
/// Prints to standard output. As JSON, it is {"version": 1, "results": [...]}.
void print(const Table& table, std::string_view format);

}  // namespace plait::cli
