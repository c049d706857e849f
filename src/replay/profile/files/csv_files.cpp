// The profiler's tables. They may have millions of rows, so they are read a row at a time.
#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "core/text/csv_rows.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/profile/files/fields.hpp"
#include "replay/profile/files/readers.hpp"

namespace plait::replay::profile {
namespace {

/// The spellings that a column has had.
using Spellings = std::initializer_list<std::string_view>;

/// The most frequent separator on the first line that has the word.
char separator_near(std::string_view csv, std::string_view word) {
  const std::string head = text::lower(csv.substr(0, 1 << 16));
  for (const std::string_view line : text::split(head, '\n')) {
    if (line.find(word) == line.npos) continue;
    return std::ranges::max({',', ';', '\t'}, {},
                            [&](char c) { return std::ranges::count(line, c); });
  }
  return ',';
}

class NamedRows {
 public:
  /// The header is the first row with the column `known`. All its spellings contain `word`.
  NamedRows(std::string_view csv, const std::string& file, Spellings known, std::string_view word)
      : file_(file),
        reader_(csv, file, separator_near(csv, word),
                {1'000, std::numeric_limits<std::size_t>::max()}),
        ends_in_a_cell_(!csv.ends_with('\n') && !csv.ends_with(reader_.separator())) {
    for (int row = 0; row < text::most_title_rows && reader_.next(header_); ++row) {
      if (find(known)) return;
    }
    text::fail_at(file, 0,
                  fmt::format("it is not the profiler's table: no column is '{}'", *known.begin()));
  }

  std::optional<std::size_t> find(Spellings names) const {
    for (const std::string_view name : names) {
      for (std::size_t column = 0; column < header_.size(); ++column) {
        if (text::same_name(header_[column], name)) return column;
      }
    }
    return std::nullopt;
  }
  std::size_t require(Spellings names) const {
    if (const auto column = find(names)) return *column;
    reader_.fail(fmt::format("the header has no column '{}'", *names.begin()));
  }

  /// Calls `take` on each row, and gives its errors the row's line.
  template <class Take>
  void for_each(Take take) {
    bool is_short = false;
    int line = 0;
    while (reader_.next(cells_)) {
      line = reader_.line();
      is_short = cells_.size() < header_.size();
      try {
        if (cells_ != header_) take();
      } catch (const InputError& error) {
        reader_.fail(error.what());
      }
    }
    if (is_short && ends_in_a_cell_) text::fail_at(file_, line, cut_short);
  }

  std::string_view cell(std::optional<std::size_t> column) const {
    return column && *column < cells_.size() ? cells_[*column] : std::string_view();
  }
  double number(std::size_t column) const {
    if (column >= cells_.size()) throw InputError(cut_short);
    std::string digits = cells_[column];
    if (reader_.separator() == ';') std::ranges::replace(digits, ',', '.');
    const std::size_t point = std::min(digits.find('.'), digits.size());
    return text::parse_number(text::ungrouped(digits.substr(0, point)) + digits.substr(point));
  }

 private:
  static constexpr const char* cut_short = "the row is cut short; copy or export the file again";

  std::string file_;
  text::RowReader reader_;
  /// A row whose last cells are empty is short too, but it ends with a separator.
  bool ends_in_a_cell_;
  text::Cells header_;
  text::Cells cells_;
};

/// A spreadsheet saves 1764246877073569.64 as 1.76425E+15.
void require_all_digits(std::string_view timestamp) {
  if (timestamp.find_first_of("eE") == timestamp.npos || timestamp.size() > 18) return;
  throw InputError(
      fmt::format("the start {} was rounded, as by a spreadsheet; use the original file",
                  text::quote(timestamp)));
}

}  // namespace

Records read_kernels(std::string_view csv, const std::string& file) {
  const Spellings duration_names{"Duration(us)", "Task Duration(us)"};
  NamedRows rows(csv, file, duration_names, "duration");
  const std::size_t duration = rows.require(duration_names);
  const std::size_t start = rows.require({"Start Time(us)", "Task Start Time(us)"});
  const std::size_t name = rows.require({"Name", "Op Name"});
  const auto core = rows.find({"Accelerator Core", "Task Type"});
  const auto step = rows.find({"Step Id"});

  Records records;
  RankRecords& rank = records.ranks[own_rank];
  rows.for_each([&] {
    if (rows.cell(start) == "N/A") return;
    const Kernel task{timestamp_of(rows.number(start), microsecond),
                      duration_of(rows.number(duration), microsecond),
                      step_number(rows.cell(step))};
    require_all_digits(rows.cell(start));
    if (!text::same_name(rows.cell(core), "HCCL") &&
        !text::same_name(rows.cell(core), "COMMUNICATION") &&
        !is_communication_kernel(rows.cell(name))) {
      return rank.kernels.push_back(task);
    }
    // A call's own kernel, which has no counter, is listed beside the call.
    if (const auto call = parse_call_name(rows.cell(name)); call && call->counter >= 0) {
      rank.calls.push_back({*call, task.step, task.start, task.duration});
    }
  });
  return records;
}

Records read_step_times(std::string_view csv, const std::string& file) {
  NamedRows rows(csv, file, {"Computing"}, "computing");
  const std::size_t computing = rows.require({"Computing"});
  const std::size_t exposed = rows.require({"Communication(Not Overlapped)"});
  const std::size_t free = rows.require({"Free"});
  const auto overlapped = rows.find({"Overlapped"});
  const auto step = rows.find({"Step"});
  const auto type = rows.find({"Type"});
  const auto index = rows.find({"Index"});

  Records records;
  rows.for_each([&] {
    if (type && !text::same_name(rows.cell(type), "rank")) return;
    const std::optional<Rank> rank = index ? rank_of(rows.number(*index)) : own_rank;
    if (!rank) throw InputError(text::quote(rows.cell(index)) + " is not a plausible rank");
    const auto time = [&](std::size_t column) {
      // These are differences of sums, which rounding can leave just below 0.
      return duration_of(std::max(0.0, rows.number(column)), microsecond);
    };
    records.ranks[*rank].step_times[step_number(rows.cell(step))] = {
        time(computing), overlapped ? time(*overlapped) : 0, time(exposed), time(free)};
  });
  return records;
}

}  // namespace plait::replay::profile
