#include "cli/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"

namespace plait::cli {
namespace {

std::string cell_for_people(const Json& cell, const Column& column) {
  if (cell.is_null()) return "-";
  if (const auto* real = std::get_if<double>(&cell.value)) {
    return fmt::format("{:.{}f}", *real, column.decimals);
  }
  const auto* integer = std::get_if<std::int64_t>(&cell.value);
  if (integer != nullptr && column.is_size) return text::format_size(*integer);
  const auto* words = std::get_if<std::string>(&cell.value);
  return text::printable(words != nullptr ? *words : dump(cell, -1));
}

std::string cell_for_csv(const Json& cell) {
  if (cell.is_null()) return "";
  if (const auto* real = std::get_if<double>(&cell.value)) {
    return std::isfinite(*real) ? fmt::format("{}", *real) : "";
  }
  if (std::holds_alternative<std::int64_t>(cell.value)) return dump(cell);
  const auto* words = std::get_if<std::string>(&cell.value);
  return text::escape_csv(words != nullptr ? *words : dump(cell, -1));
}

}  // namespace

Table::Table(std::vector<Column> columns, std::span<const Json> objects)
    : columns_(std::move(columns)) {
  for (const Json& object : objects) {
    std::vector<Json>& row = rows_.emplace_back();
    for (const Column& column : columns_) row.push_back(object[column.key]);
  }
}

void Table::add(std::vector<Json> row) {
  if (row.size() != columns_.size()) throw std::logic_error("a row needs a cell for each column");
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (columns_[c].heading.empty()) continue;
    std::vector<std::string> cells{columns_[c].heading};
    bool is_text = false;
    for (const auto& row : rows_) {
      cells.push_back(cell_for_people(row[c], columns_[c]));
      is_text |= std::holds_alternative<std::string>(row[c].value);
    }
    const std::size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (std::size_t r = 0; r < lines.size(); ++r) {
      lines[r] += is_text ? fmt::format("{:<{}}  ", cells[r], width)
                          : fmt::format("{:>{}}  ", cells[r], width);
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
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

Json::Array Table::json() const {
  Json::Array objects;
  for (const auto& row : rows_) {
    Json::Object object;
    for (std::size_t c = 0; c < columns_.size(); ++c) {
      if (!row[c].is_null()) object.emplace_back(columns_[c].key, row[c]);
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
    fmt::print("{}\n", dump(Json::Object{{"version", 1}, {"results", table.json()}}));
  } else {
    fmt::print("{}", format == "csv" ? table.csv() : table.text());
  }
}

}  // namespace plait::cli
