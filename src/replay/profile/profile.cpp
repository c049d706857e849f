#include "replay/profile/profile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/file.hpp"
#include "core/text/units.hpp"
#include "replay/profile/inference.hpp"

namespace plait::replay::profile {
namespace {

constexpr std::string_view level_1 =
    "experimental_config=torch_npu.profiler._ExperimentalConfig(profiler_level="
    "torch_npu.profiler.ProfilerLevel.Level1)";

void require_device_records(const Records& records, const std::string& path) {
  const auto has_tasks = [](const auto& entry) {
    return !entry.second.calls.empty() || !entry.second.kernels.empty();
  };
  if (std::ranges::any_of(records.ranks, has_tasks)) return;
  text::fail_at(
      path, 0,
      "it lists no kernel and no collective. Give the rank's whole folder, with "
      "ASCEND_PROFILER_OUTPUT; if that is missing, run torch_npu.profiler.profiler.analyse "
      "on the folder, and if it is empty, profile with ProfilerActivity.NPU");
}

void require_sizes(const Records& records, const std::string& path) {
  bool has_calls = false;
  for (const auto& [rank, facts] : records.ranks) {
    for (const CallRecord& call : facts.calls) {
      if (call.lists_transfers || call.type) return;
      has_calls = true;
    }
  }
  if (!has_calls) return;
  const bool is_level_0 = records.level == "Level0" || records.level == "Level_none";
  text::fail_at(
      path, 0,
      fmt::format("{}no file gives the sizes of its collectives. Keep communication.json, "
                  "trace_view.json or the database beside the other files, or profile "
                  "again with {}",
                  is_level_0 ? "it was profiled at " + records.level + ", and " : "", level_1));
}

void note_coverage(const Records& records, Profile& profile) {
  std::vector<Rank> profiled;
  profiled.reserve(profile.timelines.size());
  for (const auto& [rank, timeline] : profile.timelines) profiled.push_back(rank);
  if (std::ssize(profiled) < profile.ranks) {
    profile.notes.push_back(
        fmt::format("Of {} ranks, the profile has {}. The others take part in these ranks' calls, "
                    "and a wait for "
                    "them is kept as measured. Profile all ranks to have it predicted.",
                    profile.ranks, describe_ranks(profiled)));
  }
  if (profile.calls.empty()) {
    profile.warnings.emplace_back("The step has no collective between two ranks.");
  } else if (std::ranges::none_of(profile.links, [](auto& link) { return link.time > 0; })) {
    profile.notes.push_back(
        records.level == "Level1" || records.level == "Level2"
            ? "Without communication_matrix.json or analysis.db, the links' own rates are unknown."
            : fmt::format("The links' own rates are unknown, and ranks that were not profiled may "
                          "go unnoticed. Profile with {}.",
                          level_1));
  }
}

}  // namespace

bool Profile::is_blocking(int call) const {
  return std::ranges::all_of(calls[call].parts, [&](const Part& part) {
    const Event& next = timelines.at(part.rank).events[part.issue + 1];
    return next.kind == Event::Kind::wait && next.call == call && next.work() == 0;
  });
}

std::string Profile::variable(const std::string& name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? std::string() : found->second;
}

Op matrix_operator(Op op) {
  if (op == Op::reduce_scatter || op == Op::reduce_scatterv) return Op::reduce;
  if (op == Op::alltoallv || op == Op::alltoallvc) return Op::alltoall;
  return op == Op::allgatherv ? Op::allgather : op;
}

std::string describe_ranks(const std::vector<Rank>& ranks) {
  return (ranks.size() == 1 ? "rank " : "ranks ") + text::format_ranks(ranks);
}

double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void walk(const Profile& profile, const std::function<void(Rank, std::size_t event)>& on_event,
          const std::function<void(int call)>& on_call) {
  std::map<Rank, std::size_t> visited;
  const auto advance = [&](Rank rank, std::size_t end) {
    for (std::size_t& next = visited[rank]; next < end; ++next) on_event(rank, next);
  };
  for (int call = 0; call < std::ssize(profile.calls); ++call) {
    for (const Part& part : profile.calls[call].parts) advance(part.rank, part.issue + 1);
    on_call(call);
  }
  for (const auto& [rank, timeline] : profile.timelines) advance(rank, timeline.events.size());
}

Profile profile_of(Records records, const std::string& path, const ProfileOptions& options) {
  require_device_records(records, path);
  Profile profile;
  profile.path = path;
  profile.variables = records.variables;
  profile.notes = records.notes;
  profile.step = keep_one_step(records, options.step, profile);
  require_sizes(records, path);
  find_groups(records, options, profile);
  std::map<int, std::vector<Part>> unmatched = match_in_order(records, profile);
  const ClockShifts shifts = align_clocks(records, profile);
  for (auto& [group, ends] : unmatched) match_by_time(group, std::move(ends), shifts, profile);
  find_sizes(profile);
  separate_waits(shifts, options, profile);
  name_groups(options, profile);
  build_timelines(records, shifts, profile);
  note_coverage(records, profile);
  return profile;
}

}  // namespace plait::replay::profile
