// Tables as spreadsheets and scripts save them: separated by commas, semicolons or tabs, with
// quotes, blank rows, # comments and a title. Errors are InputErrors that name file and line.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plait::text {

/// A table whose header names its columns, such as a file of measurements.
class Table {
 public:
  /// The header is the first row that names every `required` column; a title may stand above it.
  /// Unknown columns are ignored, unless one is close to the name of a missing one.
  Table(std::string_view text, std::string name_in_errors,
        const std::vector<std::string_view>& required,
        const std::vector<std::string_view>& optional = {});

  std::size_t rows() const { return rows_.size(); }
  /// Matched as same_name does.
  std::optional<std::size_t> column(std::string_view name) const;

  /// Empty where a row stops short.
  std::string_view cell(std::size_t row, std::size_t column) const;
  /// The cell without thousands marks. Throws InputError, with no line, if they are ambiguous.
  std::string digits(std::size_t row, std::size_t column) const;
  /// Where semicolons separate the fields, a decimal comma is understood.
  double number(std::size_t row, std::size_t column) const;
  [[noreturn]] void fail(std::size_t row, std::string_view cause) const;

 private:
  struct Row {
    int line = 0;
    std::vector<std::string> cells;
  };

  std::string name_;
  char separator_ = ',';
  std::vector<std::string> header_;
  /// For each column: whether some point in it cannot mark thousands.
  std::vector<bool> has_decimal_point_;
  std::vector<Row> rows_;
};

}  // namespace plait::text
