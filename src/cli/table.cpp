#include "cli/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "core/text/escape.hpp"
#include "core/text/units.hpp"

namespace plait::cli {
namespace {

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

std::string Table::text() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (std::size_t c = 0; c < columns_.size(); ++c) {
    if (columns_[c].heading.empty()) continue;
    std::vector<std::string> cells{columns_[c].heading};
    bool is_text = false;
    for (const auto& row : rows_) {
      cells.push_back(cell_for_people(row[c], columns_[c]));
      is_text |= row[c].is_string();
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
