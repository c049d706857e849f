#include "cli/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"

namespace plait::cli {
namespace {

constexpr std::size_t widest_table = 120;

std::size_t width_of(const std::vector<std::string>& cells) {
  return std::ranges::max(cells, {}, &std::string::size).size();
}

std::size_t width_of(const std::vector<Table::Cells>& columns) {
  std::size_t width = 0;
  for (const Table::Cells& column : columns) width += width_of(column.cells) + (width > 0 ? 2 : 0);
  return width;
}

/// A line for each different cell of a column, as "engine, rows 1-3,5: host".
std::string footnotes_of(const std::vector<std::string>& cells) {
  std::vector<std::string_view> in_order;
  std::map<std::string_view, std::vector<int>> rows_of;
  for (int row = 1; row < std::ssize(cells); ++row) {
    if (!rows_of.contains(cells[row])) in_order.emplace_back(cells[row]);
    rows_of[cells[row]].push_back(row);
  }
  if (in_order.size() == 1) return fmt::format("{}: {}\n", cells.front(), in_order.front());
  std::string lines;
  for (const std::string_view cell : in_order) {
    const std::vector<int>& rows = rows_of[cell];
    lines += fmt::format("{}, {} {}: {}\n", cells.front(), rows.size() == 1 ? "row" : "rows",
                         text::format_ranks(rows), cell);
  }
  return lines;
}

std::string cell_as_text(const Json& cell) {
  return cell.is_string() ? cell.get<std::string>() : text::compact_json(cell);
}

std::string cell_for_people(const Json& cell, const Column& column) {
  if (cell.is_null()) return "-";
  if (cell.is_number_float()) return fmt::format("{:.{}f}", cell.get<double>(), column.decimals);
  if (cell.is_number_integer() && column.is_size) return text::format_size(cell.get<Bytes>());
  return text::printable(cell_as_text(cell));
}

std::string cell_for_csv(const Json& cell) {
  if (cell.is_null()) return "";
  if (cell.is_number_float()) {
    const auto real = cell.get<double>();
    return std::isfinite(real) ? fmt::format("{}", real) : "";
  }
  return text::escape_csv(cell_as_text(cell));
}

}  // namespace

Table::Table(std::vector<Column> columns, std::span<const Json> objects)
    : columns_(std::move(columns)) {
  for (const Json& object : objects) {
    std::vector<Json>& row = rows_.emplace_back();
    for (const Column& column : columns_) {
      row.push_back(object.contains(column.key) ? object.at(column.key) : Json());
    }
  }
}

void Table::add(std::vector<Json> row) {
  if (row.size() != columns_.size()) throw std::logic_error("a row needs a cell for each column");
  rows_.push_back(std::move(row));
}

std::vector<Table::Cells> Table::for_people() const {
  std::vector<Cells> shown;
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (columns_[c].heading.empty()) continue;
    auto& [cells, is_text, order] =
        shown.emplace_back(Cells{{columns_[c].heading}, false, columns_[c].footnote_order});
    for (const auto& row : rows_) {
      cells.push_back(cell_for_people(row[c], columns_[c]));
      is_text |= row[c].is_string();
    }
  }
  return shown;
}

std::string Table::text() const {
  std::vector<Cells> shown = for_people();
  std::string footnotes;
  while (width_of(shown) > widest_table) {
    const auto next = std::ranges::min_element(shown, {}, [](const Cells& column) {
      return std::pair(column.footnote_order == 0, column.footnote_order);
    });
    if (next->footnote_order == 0) break;
    footnotes.insert(0, footnotes_of(next->cells));
    shown.erase(next);
  }
  std::vector<std::string> lines(rows_.size() + 1);
  for (const auto& [cells, is_text, order] : shown) {
    const std::size_t width = width_of(cells);
    for (std::size_t r = 0; r < lines.size(); ++r) {
      lines[r] += is_text ? fmt::format("{:<{}}  ", cells[r], width)
                          : fmt::format("{:>{}}  ", cells[r], width);
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text + footnotes;
}

std::string Table::csv() const {
  std::string text;
  const auto append = [&](const Json& cell, std::size_t column) {
    text.append(cell_for_csv(cell)) += column + 1 < columns_.size() ? ',' : '\n';
  };
  for (std::size_t c = 0; c < columns_.size(); ++c) append(columns_[c].key, c);
  for (const auto& row : rows_) {
    for (std::size_t c = 0; c < columns_.size(); ++c) append(row[c], c);
  }
  return text;
}

Json Table::json() const {
  Json objects = Json::array();
  for (const auto& row : rows_) {
    Json object = Json::object();
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      if (!row[c].is_null()) object[columns_[c].key] = row[c];
    }
    objects.emplace_back(std::move(object));
  }
  return objects;
}

void add_format(Options& options, std::string& format) {
  format = "table";
  options.add("--format", format, "How to print the results").one_of({"table", "json", "csv"});
}

void print(const Table& table, std::string_view format) {
  if (format == "json") {
    fmt::print("{}\n", text::indented_json({{"version", 1}, {"results", table.json()}}));
  } else {
    fmt::print("{}", format == "csv" ? table.csv() : table.text());
  }
}

}  // namespace plait::cli
