#include "replay/load/job_placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "replay/step_graph.hpp"
#include "service/arguments.hpp"

namespace plait::replay {
namespace {

constexpr double most_unfolded_calls = 50'000;
/// Who asks for an exact result is ready to wait.
constexpr double most_exact_calls = 5'000'000;

std::vector<std::vector<Rank>> parse_rank_lists(std::span<const std::string> lists,
                                                std::size_t jobs, int ranks) {
  if (!lists.empty() && lists.size() != jobs) {
    throw InputError(fmt::format("give it once for each of the {} workloads, or not at all", jobs));
  }
  std::vector<std::vector<Rank>> parsed;
  std::vector<bool> taken(ranks);
  for (const std::string& list : lists) {
    for (const Rank rank : parsed.emplace_back(text::parse_ranks(list, ranks))) {
      if (taken[rank]) throw InputError(fmt::format("two workloads cannot share rank {}", rank));
      taken[rank] = true;
    }
  }
  return parsed;
}

Workload unfolded_workload(const Step& step, double most_calls, Figures& figures) {
  if (const std::optional<Step> calls = unfolded(step, most_calls)) return workload_of(*calls);
  figures.warnings.emplace_back(
      "The step has too many calls to simulate each. Those that are folded contend with no other "
      "entry or job.");
  return workload_of(step);
}

}  // namespace

PlacedJobs place_jobs(std::span<WorkloadFile> files, SourceOptions options,
                      std::span<const std::string> rank_lists, bool exact) {
  const int cluster_ranks = options.ranks;
  const auto listed = with_error_prefix(
      "--ranks", [&] { return parse_rank_lists(rank_lists, files.size(), cluster_ranks); });
  PlacedJobs jobs;
  Rank next = 0;
  for (std::size_t job = 0; job < files.size(); ++job) {
    const int available =
        listed.empty() ? cluster_ranks - next : static_cast<int>(listed[job].size());
    options.ranks =
        std::max(1, listed.empty() ? available / static_cast<int>(files.size() - job) : available);
    const Source& source = files[job].read(options);
    const Step& step = source.step;
    Figures& figures = jobs.figures.emplace_back(source.figures);
    Workload workload =
        exact || files.size() > 1
            ? unfolded_workload(step, exact ? most_exact_calls : most_unfolded_calls, figures)
            : workload_of(step);
    if (files.size() > 1 || !listed.empty()) {
      if (listed.empty() ? step.ranks > available : step.ranks != available) {
        text::fail_at(
            step.file, 0,
            fmt::format("the step needs {} ranks, and {} {}", step.ranks,
                        listed.empty() ? "the workloads before it leave" : "--ranks gives it",
                        available));
      }
      std::vector<Rank> following(step.ranks);
      std::iota(following.begin(), following.end(), next);
      workload = placed_on(listed.empty() ? following : listed[job], workload, cluster_ranks);
      next += step.ranks;
    }
    jobs.workloads.push_back(std::make_shared<const Workload>(std::move(workload)));
  }
  return jobs;
}

}  // namespace plait::replay
