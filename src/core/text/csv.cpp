#include "core/text/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

constexpr std::size_t most_columns = 300'000;
constexpr std::size_t most_counts = std::size_t{4096} * 4097;
constexpr std::size_t most_table_cells = 2'000'000;
constexpr int most_title_rows = 100;

using Cells = std::vector<std::string>;

/// As "1.150" does where semicolons separate the fields.
bool may_group_thousands(std::string_view number) {
  const std::size_t point = number.find('.');
  return point >= 1 && point <= 3 && number.size() == point + 4 && number[0] != '0';
}

/// A row that starts with a spreadsheet's error is none, and must not vanish.
bool is_comment(std::string_view line) {
  constexpr std::array errors{"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return line.starts_with('#') &&
         std::ranges::none_of(errors, [&](const char* error) { return line.starts_with(error); });
}

/// Reads rows one at a time, without blank rows, comments and trailing empty cells.
class RowReader {
 public:
  RowReader(std::string_view text, std::string_view file, char separator)
      : rest_(text), file_(file), separator_(separator) {}

  bool next(Cells& cells) {
    cells.clear();
    while (cells.empty() && !rest_.empty()) {
      line_ = next_line_++;
      const std::string_view line = rest_.substr(0, rest_.find('\n'));
      if (line.empty() || is_comment(trim(line))) {
        rest_.remove_prefix(std::min(line.size() + 1, rest_.size()));
        continue;
      }
      while (read_cell(cells.emplace_back())) {
        if (separator_ == ' ' && cells.back().empty()) cells.pop_back();
        if (cells.size() > most_columns) {
          fail(fmt::format("the row has more than the limit of {} columns", most_columns));
        }
      }
      while (!cells.empty() && cells.back().empty()) cells.pop_back();
    }
    return !cells.empty();
  }

  int line() const { return line_; }
  char separator() const { return separator_; }
  [[noreturn]] void fail(std::string_view cause) const { fail_at(file_, line_, cause); }

 private:
  /// Returns whether the row goes on.
  bool read_cell(std::string& cell) {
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

  std::string_view rest_;
  std::string_view file_;
  char separator_;
  int line_ = 0;
  int next_line_ = 1;
};

/// From the last row with a digit, because a title may hold any punctuation.
char separator_of_counts(std::string_view text) {
  while (!text.empty()) {
    const std::size_t start = text.rfind('\n') + 1;
    const std::string_view line = trim(text.substr(start));
    if (!is_comment(line) && line.find_first_of("0123456789") != std::string_view::npos) {
      for (const char separator : {';', ',', '\t', ' '}) {
        if (line.find(separator) != std::string_view::npos) return separator;
      }
      break;
    }
    text = text.substr(0, start == 0 ? 0 : start - 1);
  }
  return ',';
}

bool starts_as_number(std::string_view cell) { return cell.find_first_of("0123456789+-.") == 0; }

/// "1,234,567" or "1 234 567" without its marks. Any other text stays as it is.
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

bool is_numeric(std::string_view cell) {
  return starts_as_number(cell) &&
         ungrouped(cell).find_first_not_of("0123456789+-.eE") == cell.npos;
}

/// A row with a slip in it must be reported, not skipped as a title.
bool is_title(const Cells& cells, std::size_t width_of_next) {
  if (is_numeric(cells[0]))
    return !std::ranges::all_of(cells, is_numeric) && width_of_next != 0 &&
           cells.size() != width_of_next;
  const auto numbers = static_cast<std::size_t>(std::ranges::count_if(cells, is_numeric));
  return 2 * numbers < cells.size() || (width_of_next != 0 && cells.size() != width_of_next);
}

bool counts_up_from_0(std::span<const Count> values, std::size_t length, std::size_t step) {
  for (std::size_t i = 0; i < length; ++i) {
    if (values[i * step] != i) return false;
  }
  return true;
}

Count parse_count(std::string_view cell, char separator) {
  // Much of Europe writes a thousand as 1.000, and one as 1,000.
  const bool two_ways = cell.ends_with(".000") || (separator == ';' && cell.ends_with(",000"));
  if (two_ways && cell.size() <= 7 && cell[0] != '0') {
    throw InputError(fmt::format("{} is ambiguous; write plain digits", quote(cell)));
  }
  return parse_whole(ungrouped(cell), 0, std::numeric_limits<Count>::max());
}

void append_row(Counts& counts, std::span<const std::string> cells, const RowReader& reader) {
  if (counts.rows++ == 0) counts.columns = cells.size();
  if (cells.size() != counts.columns) {
    reader.fail(
        fmt::format("this row has {} counts, but the first has {}", cells.size(), counts.columns));
  }
  if (counts.values.size() + cells.size() > most_counts) {
    reader.fail("there are more counts than the limit of 4096 by 4096");
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    try {
      counts.values.push_back(parse_count(cells[column], reader.separator()));
    } catch (const InputError& error) {
      reader.fail(fmt::format("count {} of this row: {}", column + 1,
                              cells[column].empty() ? "it is empty; write 0" : error.what()));
    }
  }
}

/// Spreadsheets and data frames label rows and columns with the ranks themselves.
void drop_rank_labels(Counts& counts, bool labelled, bool titled) {
  std::vector<Count>& values = counts.values;
  const std::size_t columns = counts.columns;
  const bool one_row_too_many =
      columns > 1 && (counts.rows == columns + 1 || (counts.rows == 2 && columns > 2));
  if (one_row_too_many && counts_up_from_0(values, columns, 1)) {
    values.erase(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(columns));
    --counts.rows;
  } else if (!labelled && titled && counts.rows > 1 && columns == counts.rows + 1 &&
             counts_up_from_0(values, counts.rows, columns)) {
    std::size_t kept = 0;
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (at % columns != 0) values[kept++] = values[at];
    }
    values.resize(kept);
    --counts.columns;
  }
}

}  // namespace

Counts parse_counts(std::string_view text, std::string_view name_in_errors) {
  RowReader reader(text, name_in_errors, separator_of_counts(text));
  Cells cells;
  Cells following;
  int titles = 0;
  for (; reader.next(cells) && titles < most_title_rows; ++titles) {
    RowReader(reader).next(following);
    if (!is_title(cells, following.size())) break;
  }
  if (cells.empty()) {
    fail_at(name_in_errors, 0, "there are no counts; write a row such as 1024,512,0,2048");
  }

  Counts counts;
  // One word among numbers is a slip. Labels fill their column, or stand under a header.
  const bool labelled = cells.size() > 1 && !starts_as_number(cells[0]) &&
                        (following.empty() ? titles > 0
                                           : !starts_as_number(following[0]) ||
                                                 (cells[0].empty() && cells[1] == "0"));
  do {
    append_row(counts, std::span(cells).subspan(labelled ? 1 : 0), reader);
  } while (reader.next(cells));
  drop_rank_labels(counts, labelled, titles > 0);
  return counts;
}

Counts read_counts(const std::string& path) { return parse_counts(read_file(path), path); }

Table::Table(std::string_view text, std::string name_in_errors,
             const std::vector<std::string_view>& required)
    : name_(std::move(name_in_errors)) {
  // The header is the row that names most of the columns, under whichever separator.
  std::optional<RowReader> body;
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const char separator : {',', ';', '\t'}) {
    RowReader reader(text, name_, separator);
    Cells cells;
    for (int row = 0; row < most_title_rows && reader.next(cells); ++row) {
      const std::size_t named = std::ranges::count_if(required, [&](std::string_view wanted) {
        return std::ranges::any_of(cells, [&](const auto& c) { return same_name(c, wanted); });
      });
      if (std::pair(named, cells.size()) > best) {
        best = {named, cells.size()};
        body = reader;
        header_ = cells;
        separator_ = separator;
      }
      if (named == required.size()) break;
    }
  }
  if (!body) fail_at(name_, 0, "the file is empty");
  for (const std::string_view wanted : required) {
    const auto matches = std::ranges::count_if(
        header_, [&](const std::string& cell) { return same_name(cell, wanted); });
    if (matches == 0) body->fail(fmt::format("the header has no column '{}'", wanted));
    if (matches > 1) body->fail(fmt::format("the header names '{}' twice; remove one", wanted));
  }

  std::size_t total = 0;
  for (Cells cells; body->next(cells);) {
    if (cells.size() > header_.size()) {
      body->fail(fmt::format("this row has {} fields, but the header has {}", cells.size(),
                             header_.size()));
    }
    total += cells.size();
    if (total > most_table_cells) {
      body->fail(fmt::format("the table has more than the limit of {} cells", most_table_cells));
    }
    rows_.push_back({body->line(), cells});
  }
}

std::optional<std::size_t> Table::column(std::string_view name) const {
  for (std::size_t at = 0; at < header_.size(); ++at) {
    if (same_name(header_[at], name)) return at;
  }
  return std::nullopt;
}

std::string_view Table::cell(std::size_t row, std::size_t column) const {
  const Cells& cells = rows_[row].cells;
  return column < cells.size() ? cells[column] : std::string_view();
}

double Table::number(std::size_t row, std::size_t column) const {
  std::string written(cell(row, column));
  if (separator_ == ';') {
    const auto proves_decimal_point = [&](const Row& other) {
      return column < other.cells.size() && other.cells[column].find('.') != std::string::npos &&
             !may_group_thousands(other.cells[column]);
    };
    if (may_group_thousands(written) && std::ranges::none_of(rows_, proves_decimal_point)) {
      fail(row, fmt::format("column {}: the point in {} could mark thousands or decimals; write "
                            "decimals with a comma, and no thousands marks",
                            quote(header_[column]), quote(written)));
    }
    std::ranges::replace(written, ',', '.');
  }
  try {
    return parse_number(written);
  } catch (const InputError& error) {
    fail(row, fmt::format("column {}: {}", quote(header_[column]), error.what()));
  }
}

void Table::fail(std::size_t row, std::string_view cause) const {
  fail_at(name_, rows_[row].line, cause);
}

}  // namespace plait::text
