#include "calibrate/measurements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "calibrate/hccl_test_log.hpp"
#include "core/base/enums.hpp"
#include "core/text/csv.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

// The mean of back-to-back calls hardly changes beyond this many, and each takes time to simulate.
constexpr int most_iterations = hccl_test_iterations;

std::vector<Measurement> from_csv(std::string_view contents, const std::string& file,
                                  const Defaults& defaults) {
  const text::Table table(contents, file, {"bytes", "time_us"},
                          {"op", "ranks", "servers", "dtype", "engine", "iters"});
  std::map<std::string_view, std::optional<std::size_t>> columns;
  const auto column_of = [&](std::string_view heading) {
    if (!columns.contains(heading)) columns[heading] = table.column(heading);
    return columns[heading];
  };
  std::vector<Measurement> rows;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const double microseconds = table.number(row, *column_of("time_us"));
    const auto read = [&](std::string_view heading, auto& field, auto parse) {
      const auto column = column_of(heading);
      if (column && !table.cell(row, *column).empty()) field = parse(table.digits(row, *column));
    };
    try {
      Defaults known = defaults;
      read("op", known.op,
           [](std::string_view word) { return text::choose_value("operator", word, all_ops); });
      read("ranks", known.ranks, parse_count);
      read("servers", known.servers, parse_count);
      read("dtype", known.type, text::parse_data_type);
      read("engine", known.engine,
           [](std::string_view word) { return text::choose_value("engine", word, all_engines); });
      read("iters", known.iterations, parse_iterations);
      const Bytes bytes = text::parse_size(table.digits(row, *column_of("bytes")));
      rows.push_back(measurement_from(known, bytes, microseconds, file));
    } catch (const InputError& error) {
      table.fail(row, error.what());
    }
  }
  return rows;
}

}  // namespace

int parse_count(std::string_view word) {
  return static_cast<int>(text::parse_whole(word, 1, most_ranks));
}

int parse_iterations(std::string_view word) {
  return static_cast<int>(text::parse_whole(word, 1, 1'000'000'000));
}

Measurement measurement_from(const Defaults& known, Bytes bytes, double microseconds,
                             const std::string& file) {
  if (!known.op) throw InputError("the operator is not stated; give --op");
  if (!known.ranks) throw InputError("the number of ranks is not stated; give --ranks");
  if (*known.ranks < 2) throw InputError("a measurement needs at least two ranks");
  if (microseconds < 1e-3 || microseconds > 1e10) {
    throw InputError(fmt::format("{} us is not a plausible time", microseconds));
  }
  return {.op = *known.op,
          .ranks = *known.ranks,
          .servers = known.servers.value_or(0),
          .type = known.type.value_or(DataType::fp32),
          .bytes = bytes,
          .time = microseconds * 1e-6,
          .engine = known.engine,
          .iterations = std::min(known.iterations.value_or(1), most_iterations),
          .file = file};
}

std::vector<Measurement> parse_measurements(std::string_view contents, const std::string& file,
                                            const Defaults& defaults) {
  const bool is_log =
      contents.find("data_size") != contents.npos && contents.find('|') != contents.npos;
  std::vector<Measurement> rows =
      (is_log ? parse_hccl_test_log : from_csv)(contents, file, defaults);
  if (rows.empty()) text::fail_at(file, 0, "it holds no measurements");
  return rows;
}

}  // namespace plait::calibrate
