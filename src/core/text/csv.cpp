#include "core/text/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text/csv_rows.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::text {
namespace {

constexpr CsvLimits limits_of_table{1'000, 500'000};

/// Whether a point in it could mark thousands, as in "1.150" where semicolons separate the fields.
bool may_group_thousands(std::string_view number) {
  const std::size_t point = number.find('.');
  return point >= 1 && point <= 3 && number.size() == point + 4 && number[0] != '0';
}

/// Unknown columns are ignored, unless one looks like a misspelling of a column that is missing.
void check_header(const Cells& header, const std::vector<std::string_view>& required,
                  const std::vector<std::string_view>& optional, const RowReader& reader) {
  std::vector<std::string_view> known = required;
  known.insert(known.end(), optional.begin(), optional.end());
  std::vector<std::string_view> others(header.begin(), header.end());
  std::vector<std::string_view> missing;
  for (const std::string_view name : known) {
    const auto found = std::erase_if(others, [&](auto cell) { return same_name(cell, name); });
    if (found > 1) reader.fail(fmt::format("the header names '{}' twice; remove one", name));
    if (found == 0) missing.push_back(name);
  }
  for (const std::string_view other : others) {
    if (!closest(other, missing)) continue;
    reader.fail(fmt::format("unknown column {}; {}", quote(other), suggest(other, missing)));
  }
  if (!missing.empty() && std::ranges::count(required, missing.front()) > 0) {
    reader.fail(fmt::format("the header has no column '{}'", missing.front()));
  }
}

}  // namespace

Table::Table(std::string_view text, std::string name_in_errors,
             const std::vector<std::string_view>& required,
             const std::vector<std::string_view>& optional)
    : name_(std::move(name_in_errors)) {
  // The header is the row that names most of the columns, under whichever separator.
  std::optional<RowReader> body;
  std::pair<std::size_t, std::size_t> best{0, 0};
  for (const char separator : {',', ';', '\t'}) {
    RowReader reader(text, name_, separator, limits_of_table);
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
  check_header(header_, required, optional, *body);

  has_decimal_point_.resize(header_.size());
  for (Cells cells; body->next(cells);) {
    if (cells.size() > header_.size()) {
      body->fail(fmt::format("this row has {} fields, but the header has {}", cells.size(),
                             header_.size()));
    }
    for (std::size_t at = 0; at < cells.size(); ++at) {
      if (cells[at].find('.') != std::string::npos && !may_group_thousands(cells[at])) {
        has_decimal_point_[at] = true;
      }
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

std::string Table::digits(std::size_t row, std::size_t column) const {
  return plain_digits(cell(row, column), separator_);
}

double Table::number(std::size_t row, std::size_t column) const {
  std::string written(cell(row, column));
  if (separator_ == ';') {
    if (may_group_thousands(written) && !has_decimal_point_[column]) {
      fail(row, fmt::format("column {}: the point in {} could mark thousands or decimals; write "
                            "decimals with a comma, and no thousands marks",
                            quote(header_[column]), quote(written)));
    }
    std::ranges::replace(written, ',', '.');
  }
  // Only a decimal point shows that a comma marks thousands.
  if (const std::size_t point = written.find('.'); point != std::string::npos) {
    written = ungrouped(written.substr(0, point)) + written.substr(point);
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
