#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/text/csv.hpp"
#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/trace/parallel_step.hpp"
#include "replay/trace/simai.hpp"

namespace plait::replay {
namespace {

constexpr std::size_t aicb_head = 4096;

/// AICB writes the shapes of a product of matrices into one cell, but does not quote their commas.
std::string without_commas_in_shapes(std::string_view written) {
  std::string text(written);
  int depth = 0;
  for (char& c : text) {
    if (c == '(' || c == ')') depth += c == '(' ? 1 : -1;
    if (c == '\n') depth = 0;
    if (c == ',' && depth > 0) c = ' ';
  }
  return text;
}

/// The whole numbers in a text.
std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  for (std::size_t at = 0; (at = text.find_first_of("0123456789", at)) != std::string_view::npos;) {
    const std::string_view digits = text.substr(at, text.find_first_not_of("0123456789", at) - at);
    numbers.push_back(text::parse_number(digits));
    at += digits.size();
  }
  return numbers;
}

class AicbReader {
 public:
  using Group = ParallelStep::Group;

  AicbReader(std::string_view text, const std::string& path, const SourceOptions& options)
      : table_(without_commas_in_shapes(text), path, {"comm_type", "comm_group", "msg_size"},
               {"comm_group_size", "additional", "_elapsed_time", "stage", "dst", "src", "algbw",
                "busbw", "count"}),
        path_(path),
        options_(options),
        step_(degrees_of(text), options, path) {}

  Source source() && {
    // What comes before the first end of an epoch sets the job up, or warms it up.
    const std::size_t end_of_first = end_of_epoch(0);
    const bool has_second = end_of_epoch(end_of_first + 1) > end_of_first + 1;
    const std::size_t first = has_second ? end_of_first + 1 : 0;
    const std::size_t end = end_of_epoch(first);
    if (first == end) text::fail_at(path_, 0, "the workload has no calls");
    for (std::size_t row = first; row < end; ++row) on_row(row, [&] { add(row); });

    Figures figures;
    if (has_second)
      figures.notes.emplace_back("The step is the second epoch, since the first sets the job up.");
    if (end == table_.rows())
      figures.warnings.emplace_back("The step has no epoch_end, so the file may be cut short.");
    if (!computes_)
      figures.notes.emplace_back("The workload has no compute, so the step is its calls alone.");
    if (sends_)
      figures.warnings.emplace_back(
          "All stages run the same list at once, so the step lacks the pipeline's bubble.");
    return std::move(step_).finish(std::move(figures));
  }

 private:
  template <class Action>
  void on_row(std::size_t row, const Action& action) const {
    try {
      action();
    } catch (const InputError& error) {
      table_.fail(row, error.what());
    }
  }

  /// In lower case, without a prefix such as "CommType.", and empty for Python's None.
  std::string word(std::size_t row, std::string_view column) const {
    const std::optional<std::size_t> index = table_.column(column);
    std::string cell = index ? text::lower(table_.cell(row, *index)) : "";
    if (cell.starts_with("comm")) cell.erase(0, cell.find('.') + 1);
    return cell == "none" ? "" : cell;
  }

  double number(std::size_t row, std::string_view column, double most) const {
    const double value = word(row, column).empty()
                             ? -1
                             : text::parse_number(table_.digits(row, *table_.column(column)));
    if (value < 0 || value > most)
      throw InputError(fmt::format("{} must be a number from 0 to {:.0f}", column, most));
    return value;
  }

  std::size_t end_of_epoch(std::size_t row) const {
    while (row < table_.rows() && word(row, "comm_type") != "epoch_end") ++row;
    return row;
  }

  Group group_of(std::size_t row) const {
    using enum ParallelStep::Group;
    constexpr std::array groups{tensor,      data,          pipeline, expert,
                                expert_data, expert_tensor, all,      all};
    return groups.at(text::choose("group", word(row, "comm_group"),
                                  {"tp_group", "dp_group", "pp_group", "ep_group", "ep_dp_group",
                                   "ep_tp_group", "all", "all_nodes"}));
  }

  /// From the sizes of the groups, and a title such as "[rank0 ~ rank127]".
  Degrees degrees_of(std::string_view text) const {
    std::map<Group, int> sizes;
    for (std::size_t row = 0; row < table_.rows(); ++row) {
      if (word(row, "comm_group").empty() || word(row, "comm_group_size").empty()) continue;
      on_row(row, [&] {
        const int size = std::max(1, static_cast<int>(number(row, "comm_group_size", most_ranks)));
        if (sizes.try_emplace(group_of(row), size).first->second != size) {
          throw InputError(fmt::format("{} had {} ranks before, and has {} here",
                                       word(row, "comm_group"), sizes[group_of(row)], size));
        }
      });
    }
    const auto size = [&](Group group) { return sizes.contains(group) ? sizes.at(group) : 1; };
    Degrees degrees{size(Group::tensor), size(Group::expert), size(Group::pipeline)};
    const double stage = sizes.contains(Group::data) ? 1.0 * degrees.tensor * size(Group::data) : 0;
    double ranks = stage * degrees.pipeline;
    const std::string head = text::lower(text.substr(0, aicb_head));
    if (const std::size_t last = head.find("~ rank"); last < head.find("comm_type")) {
      const std::vector<double> numbers = numbers_in(head.substr(last, 16));
      if (!numbers.empty()) ranks = numbers.front() + 1;
    }
    degrees.ranks = static_cast<int>(std::min(ranks, most_ranks + 1.0));
    if (stage > 0) degrees.pipeline = std::max(1, static_cast<int>(degrees.ranks / stage));
    return degrees;
  }

  void add(std::size_t row) {
    const std::string type = word(row, "comm_type");
    if (type == "computation") return step_.compute(time_of_product(row));
    if (type == "barrier") return step_.call(Op::barrier, 0, Group::all, 0);
    const auto bytes = static_cast<Bytes>(number(row, "msg_size", 0x1p48));
    if (type == "isend" || type == "irecv") {
      // Each receive is the other end of a send in the same list.
      const std::size_t direction =
          text::choose("direction", word(row, "additional"),
                       {"send_next", "send_prev", "recv_next", "recv_prev"});
      sends_ = true;
      if (direction < 2) step_.send_along_pipeline(bytes, direction == 0, 1, 0);
      return;
    }
    constexpr std::array ops{Op::allreduce,      Op::allgather, Op::allgather, Op::reduce_scatter,
                             Op::reduce_scatter, Op::alltoall,  Op::broadcast, Op::reduce};
    const Op op =
        ops.at(text::choose("comm_type", type,
                            {"all_reduce", "all_gather", "all_gather_into_tensor", "reduce_scatter",
                             "reduce_scatter_tensor", "all_to_all", "broadcast", "reduce"}));
    step_.call(op, bytes, group_of(row), 0);
  }

  /// The row has nanoseconds if AICB has timed it, and always the shapes of two matrices.
  Seconds time_of_product(std::size_t row) {
    computes_ = true;
    if (!word(row, "_elapsed_time").empty()) return number(row, "_elapsed_time", 3.6e12) * 1e-9;
    const std::vector<double> shapes = numbers_in(word(row, "msg_size"));
    if (shapes.size() < 4) return 0;
    if (!options_.cluster)
      throw InputError("timing a product of matrices needs a topology, as in -t cluster.yaml");
    double left = 1;
    for (const double extent : std::span(shapes).first(shapes.size() - 2)) left *= extent;
    const double inner = std::max(1.0, shapes[shapes.size() - 2]);
    const double columns = shapes.back();
    const double operations = 2 * left * columns;
    if (!(operations < 1e24)) throw InputError("these matrices are impossibly large");
    return options_.cluster->product().compute.duration(
        operations, 0, 2 * (left + inner * columns + left / inner * columns));
  }

  text::Table table_;
  const std::string& path_;
  const SourceOptions& options_;
  ParallelStep step_;
  bool computes_ = false;
  bool sends_ = false;
};

}  // namespace

bool is_aicb(std::string_view text) {
  for (const std::string_view line : text::split(text.substr(0, aicb_head), '\n')) {
    const std::string names = text::bare_name(line);
    if (names.find("commtype") != std::string::npos && names.find("msgsize") != std::string::npos)
      return !line.starts_with('#');
  }
  return false;
}

Source read_aicb(std::string_view text, const std::string& path, const SourceOptions& options) {
  return AicbReader(text, path, options).source();
}

}  // namespace plait::replay
