// Chooses one of the steps that were profiled.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

/// Where the trace does not say when steps began, each is taken to begin when the last call of the
/// one before has ended.
void find_step_starts(RankRecords& rank) {
  if (!rank.step_starts.empty()) return;
  std::map<int, Seconds> ends;
  for (const CallRecord& call : rank.calls) {
    if (call.step != no_step) ends[call.step] = std::max(ends[call.step], call.end());
  }
  for (Seconds start = 0; const auto& [step, end] : ends) {
    rank.step_starts[start] = step;
    start = end;
  }
}

/// If a file numbers the steps of some records, those without a number are outside any step.
template <class Record>
void number_by_time(std::vector<Record>& records, const std::map<Seconds, int>& step_starts) {
  std::ranges::stable_sort(records, {}, &Record::start);
  if (std::ranges::any_of(records, [](auto& record) { return record.step != no_step; })) return;
  for (Record& record : records) {
    const auto next = step_starts.upper_bound(record.start);
    if (next != step_starts.begin()) record.step = std::prev(next)->second;
  }
}

/// For each step: on how many ranks it has tasks, and how many calls it has.
using StepSizes = std::map<int, std::pair<std::size_t, std::size_t>>;

StepSizes sizes_of_steps(const Records& records) {
  StepSizes sizes;
  for (const auto& [number, rank] : records.ranks) {
    std::set<int> steps;
    for (const Kernel& kernel : rank.kernels) steps.insert(kernel.step);
    for (const CallRecord& call : rank.calls) {
      steps.insert(call.step);
      ++sizes[call.step].second;
    }
    for (const int step : steps) ++sizes[step].first;
  }
  const auto has_numbered_calls = [](auto& size) {
    return size.first != no_step && size.second.second > 0;
  };
  if (std::ranges::any_of(sizes, has_numbered_calls)) sizes.erase(no_step);
  return sizes;
}

void keep_step(RankRecords& rank, int step) {
  const auto is_other = [&](const auto& record) { return record.step != step; };
  std::erase_if(rank.calls, is_other);
  std::erase_if(rank.kernels, is_other);
  std::erase_if(rank.links, [&](auto& link) { return link.step != no_step && is_other(link); });
  std::erase_if(rank.step_times, [&](auto& time) { return time.first != step; });
}

}  // namespace

int keep_one_step(Records& records, std::optional<int> wanted, Profile& profile) {
  for (auto& [number, rank] : records.ranks) {
    number_by_time(rank.calls, rank.step_starts);
    find_step_starts(rank);
    number_by_time(rank.kernels, rank.step_starts);
    records.world_size = std::max(records.world_size, number + 1);
  }
  const StepSizes sizes = sizes_of_steps(records);
  std::vector<int> numbers;
  int chosen = sizes.begin()->first;
  for (const auto& [step, size] : sizes) {
    if (step != no_step) numbers.push_back(step);
    // The first step often warms up, and the last may be cut short.
    if (size >= sizes.at(chosen)) chosen = step;
  }
  if (wanted && (*wanted == no_step || !sizes.contains(*wanted))) {
    text::fail_at(profile.path, 0,
                  fmt::format("it has no step {}; {}", *wanted,
                              numbers.empty() ? "its steps have no numbers"
                                              : "it has " + text::format_ranks(numbers)));
  }
  if (!wanted && numbers.size() > 1) {
    profile.notes.push_back(fmt::format("Of the steps {}, this is step {}; --step chooses another.",
                                        text::format_ranks(numbers), chosen));
  }
  chosen = wanted.value_or(chosen);
  for (auto& [number, rank] : records.ranks) keep_step(rank, chosen);
  std::erase_if(records.ranks, [](const auto& entry) {
    return entry.second.calls.empty() && entry.second.kernels.empty();
  });
  return chosen;
}

}  // namespace plait::replay::profile
