#include "core/text/counts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

#include "core/text/csv_rows.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

constexpr CsvLimits limits_of_counts{300'000, 17'000'000};

/// Guesses the separator from the last row with a digit, because a title may hold any punctuation.
char separator_of_counts(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (int comments = 0; comments < most_title_rows; ++comments) {
    const std::size_t digit = text.rend() - std::find_if(text.rbegin(), text.rend(), is_digit);
    if (digit == 0) break;
    const std::size_t start = text.rfind('\n', digit - 1) + 1;
    const std::string_view line = trim(text.substr(start, text.find('\n', digit) - start));
    text = text.substr(0, start);
    if (is_comment(line)) continue;
    for (const char separator : {';', ',', '\t', ' '}) {
      if (line.find(separator) != std::string_view::npos) return separator;
    }
    break;
  }
  return ',';
}

bool starts_as_number(std::string_view cell) { return cell.find_first_of("0123456789+-.") == 0; }

bool is_numeric(std::string_view cell) {
  return starts_as_number(cell) &&
         ungrouped(cell).find_first_not_of("0123456789+-.eE") == cell.npos;
}

/// A row of counts with a typo must get an error, and not be skipped as a title.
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

void append_row(Counts& counts, std::span<const std::string> cells, const RowReader& reader) {
  if (counts.rows++ == 0) counts.columns = cells.size();
  if (cells.size() != counts.columns) {
    reader.fail(
        fmt::format("this row has {} counts, but the first has {}", cells.size(), counts.columns));
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    try {
      counts.values.push_back(parse_whole(plain_digits(cells[column], reader.separator()), 0,
                                          std::numeric_limits<Count>::max()));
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
    return;
  }
  if (labelled || !titled || counts.rows < 2 || columns != counts.rows + 1) return;
  const bool first = counts_up_from_0(values, counts.rows, columns);
  const bool last = counts_up_from_0(std::span(values).subspan(columns - 1), counts.rows, columns);
  if (first == last) return;
  std::size_t kept = 0;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (at % columns != (first ? 0 : columns - 1)) values[kept++] = values[at];
  }
  values.resize(kept);
  --counts.columns;
}

/// For each rank, the position that holds it. Labels such as "to 3" that share a stem give the
/// ranks; any others leave all in place.
std::vector<std::size_t> order_of(const Cells& labels, std::size_t size, std::string_view file) {
  std::vector<std::size_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::uint64_t> numbers;
  std::string_view stem;
  for (const std::string_view label : labels) {
    const std::size_t digits = label.find_last_not_of("0123456789") + 1;
    if (digits == label.size() || label.size() - digits > 9) continue;
    if (numbers.empty()) stem = label.substr(0, digits);
    if (!same_name(stem, label.substr(0, digits))) return order;
    numbers.push_back(parse_whole(label.substr(digits), 0, 999'999'999));
  }
  if (numbers.size() != size || std::ranges::is_sorted(numbers)) return order;
  std::ranges::sort(order, {}, [&](std::size_t position) { return numbers[position]; });
  for (std::size_t rank = 0; rank < size; ++rank) {
    if (numbers[order[rank]] == rank) continue;
    fail_at(file, 0,
            fmt::format("the labels {} are out of order; number them by their places in the group, "
                        "0 to {}",
                        quote(std::string(stem) + "N"), size - 1));
  }
  return order;
}

/// Puts rows and columns in the order of their ranks, since a data frame sorts "r10" before "r2".
void sort_by_labels(Counts& counts, const Cells& of_rows, const Cells& of_columns,
                    std::string_view file) {
  const std::vector<std::size_t> rows = order_of(of_rows, counts.rows, file);
  const std::vector<std::size_t> columns = order_of(of_columns, counts.columns, file);
  if (std::ranges::is_sorted(rows) && std::ranges::is_sorted(columns)) return;
  std::vector<Count> sorted;
  sorted.reserve(counts.values.size());
  for (const std::size_t row : rows) {
    for (const std::size_t column : columns)
      sorted.push_back(counts.values[row * counts.columns + column]);
  }
  counts.values = std::move(sorted);
}

}  // namespace

Counts parse_counts(std::string_view text, std::string_view name_in_errors) {
  RowReader reader(text, name_in_errors, separator_of_counts(text), limits_of_counts);
  Cells cells;
  Cells following;
  Cells header;
  int titles = 0;
  for (; reader.next(cells) && titles < most_title_rows; ++titles) {
    RowReader(reader).next(following);
    if (!is_title(cells, following.size())) break;
    header = cells;
  }
  if (cells.empty()) {
    fail_at(name_in_errors, 0, "there are no counts; write a row such as 1024,512,0,2048");
  }

  Counts counts;
  // A single word among numbers is a typo. Words are labels or notes only if the next row has one
  // in the same place, or if a header stands above.
  const auto holds_words = [&](const auto& end_of) {
    return cells.size() > 1 && !starts_as_number(end_of(cells)) &&
           (following.empty() ? titles > 0 : !starts_as_number(end_of(following)));
  };
  const bool labelled = holds_words([](const Cells& row) { return row.front(); }) ||
                        (!following.empty() && cells[0].empty() && cells[1] == "0");
  const bool noted = holds_words([](const Cells& row) { return row.back(); });
  Cells row_labels;
  do {
    std::size_t end = cells.size();
    while (noted && end > 1 && !starts_as_number(cells[end - 1])) --end;
    if (labelled || end < cells.size()) row_labels.push_back(cells[labelled ? 0 : end]);
    append_row(counts, std::span(cells).first(end).subspan(labelled ? 1 : 0), reader);
  } while (reader.next(cells));
  drop_rank_labels(counts, labelled, titles > 0);
  sort_by_labels(counts, row_labels, header, name_in_errors);
  return counts;
}

Counts read_counts(const std::string& path) { return parse_counts(read_file(path), path); }

}  // namespace plait::text
