#include "backend_npu/batches.hpp"

#include <algorithm>
#include <bitset>
#include <map>
#include <ranges>

namespace plait::npu {
namespace {

using program::Code;
using program::Instruction;

constexpr std::size_t most_lanes = 256;

/// For each step, whether its lane then has nothing to do until another lane signals it.
std::vector<bool> find_joins(std::span<const Instruction> steps) {
  std::vector<bool> joins(steps.size());
  std::bitset<most_lanes> goes_on_unasked;
  for (std::size_t at = steps.size(); at-- > 0;) {
    const Instruction& step = steps[at];
    joins[at] = step.code == Code::thread_record && !goes_on_unasked[step.thread];
    goes_on_unasked[step.thread] = step.code != Code::thread_wait;
  }
  return joins;
}

/// The positions before which only lane 0 is at work and no lane's signal is under way, and the
/// end.
std::vector<std::size_t> find_cuts(std::span<const Instruction> steps) {
  const std::vector<bool> joins = find_joins(steps);
  std::vector<std::size_t> cuts;
  std::bitset<most_lanes> at_work;
  std::map<std::pair<std::uint32_t, std::uint64_t>, int> unpaired;
  for (std::size_t at = 0; at < steps.size(); ++at) {
    const Instruction& step = steps[at];
    at_work[step.thread] = step.thread != 0 && !joins[at];
    if (step.code >= Code::thread_record) {
      const auto notify = unpaired.try_emplace({step.other, step.amount}).first;
      notify->second += step.code == Code::thread_record ? 1 : -1;
      if (notify->second == 0) unpaired.erase(notify);
    }
    if ((at_work.none() && unpaired.empty()) || at + 1 == steps.size()) cuts.push_back(at + 1);
  }
  return cuts;
}

// A graph keeps the order within each lane, and no other.
void end_on_main_lane(std::vector<Instruction>& steps) {
  const auto last = std::ranges::find(steps | std::views::reverse, 0, &Instruction::thread);
  if (last != steps.rend()) std::rotate(std::prev(last.base()), last.base(), steps.end());
}

}  // namespace

bool Batch::has_one_lane() const {
  return std::ranges::all_of(steps, [](const Instruction& step) { return step.thread == 0; });
}

std::vector<Batch> split_into_batches(std::span<const Instruction> steps, GraphLimits limits) {
  const auto needs_host = [&](const Instruction& step) {
    return limits.reductions_need_host && step.code == Code::reduce;
  };
  std::vector<Batch> batches;
  std::size_t begin = 0;
  for (const std::size_t end : find_cuts(steps)) {
    const auto stretch = steps.subspan(begin, end - begin);
    begin = end;
    const bool is_graph =
        stretch.size() <= limits.tasks && std::ranges::none_of(stretch, needs_host);
    const bool fits = !batches.empty() && batches.back().is_graph == is_graph &&
                      (!is_graph || batches.back().steps.size() + stretch.size() <= limits.tasks);
    if (!fits) batches.push_back({.is_graph = is_graph});
    batches.back().steps.insert(batches.back().steps.end(), stretch.begin(), stretch.end());
  }
  for (Batch& batch : batches) {
    if (batch.is_graph) end_on_main_lane(batch.steps);
  }
  return batches;
}

}  // namespace plait::npu
