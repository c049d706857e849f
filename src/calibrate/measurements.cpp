#include "calibrate/measurements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <sstream>

#include "core/base/enums.hpp"
#include "core/base/log.hpp"
#include "core/text/csv.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "core/topology/cluster.hpp"
#include "plait/error.hpp"

namespace plait::calibrate {
namespace {

constexpr int hccl_test_iterations = 20;
// The mean of back-to-back calls hardly changes beyond this many, and each takes time to simulate.
constexpr int most_iterations = hccl_test_iterations;

// A longer line of a log can be neither a result nor a command.
constexpr std::size_t longest_log_line = 100'000;

int parse_count(std::string_view word) {
  return static_cast<int>(text::parse_whole(word, 1, most_ranks));
}

int parse_iterations(std::string_view word) {
  return static_cast<int>(text::parse_whole(word, 1, 1'000'000'000));
}

Measurement row_from(const Defaults& known, Bytes bytes, double microseconds,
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
      rows.push_back(row_from(known, bytes, microseconds, file));
    } catch (const InputError& error) {
      table.fail(row, error.what());
    }
  }
  return rows;
}

// The operator of a program such as ./bin/all_reduce_test, or of a log that is named after it.
std::optional<Op> op_in(std::string_view path) {
  const std::string word = text::bare_name(std::filesystem::path(path).filename().string());
  std::optional<Op> longest;
  for (const Op op : all_ops) {
    if (word.find(text::bare_name(name(op))) == std::string::npos) continue;
    if (!longest || name(op).size() > name(*longest).size()) longest = op;
  }
  return longest;
}

// A log may hold several runs, each after the command that started it.
class HcclTestLog {
 public:
  HcclTestLog(const std::string& file, const Defaults& defaults) : file_(file), given_(defaults) {
    if (!given_.op) given_.op = op_in(file);
    if (!given_.iterations) given_.iterations = hccl_test_iterations;
    run_ = given_;
  }

  void read(std::string_view line, int number) {
    const std::vector<std::string_view> cells = text::split(line, '|');
    const auto is_digit = [](unsigned char c) { return std::isdigit(c) != 0; };
    if (line.find("check result failed") != line.npos || cells.back() == "failed") {
      log::warn("{}", text::located(file_, number, "skipped, since its result was wrong"));
    } else if (cells.size() >= 3 && !cells[0].empty() && std::ranges::all_of(cells[0], is_digit)) {
      rows.push_back(
          row_from(run_, text::parse_size(cells[0]), text::parse_number(cells[1]), file_));
    } else if (constexpr std::string_view mark = ", iters is "; line.find(mark) != line.npos) {
      run_.iterations =
          parse_iterations(text::split(line.substr(line.find(mark) + mark.size()), ',')[0]);
    } else {
      read_command(line);
    }
  }

  std::vector<Measurement> rows;

 private:
  void read_command(std::string_view line) {
    std::vector<std::string_view> words = text::split(line, ' ');
    std::erase(words, "");
    const auto program = std::ranges::find_if(
        words, [](std::string_view word) { return word.ends_with("_test") && op_in(word); });
    if (program == words.end()) return;
    run_ = given_;
    run_.op = op_in(*program);
    for (auto flag = words.begin(); flag + 1 != words.end(); ++flag) {
      if (flag < program) {
        if (*flag == "-n" || *flag == "-np") run_.ranks = parse_count(flag[1]);
      } else if (*flag == "-d" || *flag == "--datatype") {
        run_.type = text::parse_data_type(flag[1]);
      } else if ((*flag == "-p" || *flag == "--npus") && run_.ranks) {
        run_.servers = std::max(1, *run_.ranks / parse_count(flag[1]));
      }
    }
  }

  std::string file_;
  Defaults given_;
  Defaults run_;
};

std::vector<Measurement> from_hccl_test(std::string_view contents, const std::string& file,
                                        const Defaults& defaults) {
  HcclTestLog log(file, defaults);
  std::istringstream lines(text::with_plain_spaces(contents));
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    try {
      if (line.size() <= longest_log_line) log.read(text::trim(line), number);
    } catch (const InputError& error) {
      text::fail_at(file, number, error.what());
    }
  }
  return log.rows;
}

}  // namespace

std::vector<Measurement> parse_measurements(std::string_view contents, const std::string& file,
                                            const Defaults& defaults) {
  const bool is_log =
      contents.find("data_size") != contents.npos && contents.find('|') != contents.npos;
  std::vector<Measurement> rows = (is_log ? from_hccl_test : from_csv)(contents, file, defaults);
  if (rows.empty()) text::fail_at(file, 0, "it holds no measurements");
  return rows;
}

}  // namespace plait::calibrate
