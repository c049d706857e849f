// What the readers of counts and of tables share: rows of cells, and numbers as spreadsheets write
// them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace plait::text {

using Cells = std::vector<std::string>;

inline constexpr int most_title_rows = 100;

/// Empty cells and labels count too.
struct CsvLimits {
  std::size_t columns = 0;
  std::size_t cells = 0;
};

/// Reads rows one at a time, without blank rows, comments and trailing empty cells. A comment
/// "# plait version: N" fails unless N is 1.
class RowReader {
 public:
  /// Fails at once if the text is beyond the limits.
  RowReader(std::string_view text, std::string_view file, char separator, CsvLimits limits);

  bool next(Cells& cells);
  int line() const { return line_; }
  char separator() const { return separator_; }
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  void check_version(std::string_view comment) const;
  void check_width(std::size_t columns, int line) const;
  void check_size() const;
  bool read_cell(std::string& cell);

  std::string_view rest_;
  std::string_view file_;
  char separator_;
  CsvLimits limits_;
  int line_ = 0;
  int next_line_ = 1;
};

/// A row that starts with a spreadsheet's error is none, and must not vanish.
bool is_comment(std::string_view line);

/// "1,234,567" or "1 234 567" without its marks. Any other text stays as it is.
std::string ungrouped(std::string_view cell);
/// The same, but it throws InputError if a mark could be that of decimals.
std::string plain_digits(std::string_view cell, char separator);

}  // namespace plait::text
