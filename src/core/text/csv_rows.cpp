#include "core/text/csv_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/text/file.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::text {

RowReader::RowReader(std::string_view text, std::string_view file, char separator, CsvLimits limits)
    : rest_(text), file_(file), separator_(separator), limits_(limits) {
  check_size();
}

bool RowReader::next(Cells& cells) {
  cells.clear();
  while (cells.empty() && !rest_.empty()) {
    line_ = next_line_++;
    const std::string_view line = rest_.substr(0, rest_.find('\n'));
    if (line.empty() || is_comment(trim(line))) {
      check_version(line);
      rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
      continue;
    }
    while (read_cell(cells.emplace_back())) {
      if (separator_ == ' ' && cells.back().empty()) cells.pop_back();
      check_width(cells.size(), line_);  // Quotes can join lines.
    }
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
  }
  return !cells.empty();
}

void RowReader::fail(std::string_view cause) const { fail_at(file_, line_, cause); }

void RowReader::check_version(std::string_view comment) const {
  const std::size_t colon = comment.find(':');
  if (colon == std::string_view::npos || !same_name(comment.substr(0, colon), "# plait version")) {
    return;
  }
  // A spreadsheet pads the row with separators.
  comment = comment.substr(colon + 1);
  const std::string_view stated = trim(comment.substr(0, comment.find_last_not_of(",;\t ") + 1));
  if (stated != "1") fail(fmt::format("this Plait reads version 1, not {}", quote(stated)));
}

void RowReader::check_width(std::size_t columns, int line) const {
  if (columns <= limits_.columns) return;
  fail_at(file_, line,
          fmt::format("the row has more than the limit of {} columns", limits_.columns));
}

/// Checks the limits by counting separators, which is many times faster than reading the cells, and
/// needs no memory.
void RowReader::check_size() const {
  std::size_t cells = 0;
  std::size_t columns = 0;
  int line = 1;
  for (char before = separator_; const char c : rest_) {
    const bool is_padding = std::exchange(before, c) == ' ' && c == ' ';
    if ((c != separator_ && c != '\n') || is_padding) continue;
    if (++cells > limits_.cells) {
      fail_at(file_, line,
              fmt::format("the file has more than the limit of {} cells", limits_.cells));
    }
    check_width(++columns, line);
    if (c != '\n') continue;
    ++line;
    columns = 0;
  }
}

/// Returns whether the row goes on.
bool RowReader::read_cell(std::string& cell) {
  while (separator_ != ' ' && rest_.starts_with(' ')) rest_.remove_prefix(1);
  while (rest_.starts_with('"')) {
    const std::size_t close = rest_.find('"', 1);
    if (close == std::string_view::npos) fail("a quote is never closed");
    const std::string_view quoted = rest_.substr(1, close - 1);
    next_line_ += static_cast<int>(std::ranges::count(quoted, '\n'));
    cell += quoted;
    rest_.remove_prefix(close + 1);
    if (rest_.starts_with('"')) cell += '"';
  }
  std::size_t end = 0;
  while (end < rest_.size() && rest_[end] != separator_ && rest_[end] != '\n') ++end;
  cell += rest_.substr(0, end);
  if (const std::string_view trimmed = trim(cell); trimmed != cell) cell = std::string(trimmed);
  const bool more = end < rest_.size() && rest_[end] == separator_;
  rest_.remove_prefix(std::min(end + 1, rest_.size()));
  return more;
}

bool is_comment(std::string_view line) {
  constexpr std::array errors{"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return line.starts_with('#') &&
         std::ranges::none_of(errors, [&](const char* error) { return line.starts_with(error); });
}

std::string ungrouped(std::string_view cell) {
  const std::size_t head = cell.find_first_not_of("0123456789");
  if (head == 0 || head > 3 || cell[0] == '0') return std::string(cell);
  for (const std::string_view mark : {",", " ", "\u00A0", "\u202F"}) {
    std::string digits(cell.substr(0, head));
    std::string_view rest = cell.substr(head);
    for (; rest.starts_with(mark) && rest.size() >= mark.size() + 3;
         rest.remove_prefix(mark.size() + 3)) {
      digits += rest.substr(mark.size(), 3);
    }
    if (rest.empty()) return digits;
  }
  return std::string(cell);
}

std::string plain_digits(std::string_view cell, char separator) {
  // Much of Europe writes a thousand as 1.000, and one as 1,000.
  const bool two_ways = cell.ends_with(".000") || (separator == ';' && cell.ends_with(",000"));
  if (two_ways && cell.size() <= 7 && cell[0] != '0') {
    throw InputError(fmt::format("{} is ambiguous; write plain digits", quote(cell)));
  }
  return ungrouped(cell);
}

}  // namespace plait::text
