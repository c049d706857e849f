#include "replay/profile/read_profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "plait/error.hpp"
#include "replay/profile/files/folders.hpp"
#include "service/arguments.hpp"

namespace plait::replay {
namespace profile {
namespace {

constexpr const char* main_stream = "compute";

/// Whether each group's calls are all waited for as soon as they are issued. They can then stand on
/// the stream of the compute, and need no names.
std::vector<bool> find_blocking_groups(const Profile& profile) {
  std::vector<bool> blocks(profile.groups.size(), true);
  for (int index = 0; index < std::ssize(profile.calls); ++index) {
    if (!profile.is_blocking(index)) blocks[profile.calls[index].group] = false;
  }
  return blocks;
}

/// For each profiled rank, itself and the ranks that do as it does: those that were not profiled,
/// and take part in all of its calls.
std::map<Rank, std::vector<Rank>> find_twins(const Profile& profile) {
  std::map<Rank, std::set<int>> groups_of_ranks;
  for (const MeasuredCall& call : profile.calls) {
    for (const Part& part : call.parts) groups_of_ranks[part.rank].insert(call.group);
  }
  std::map<Rank, std::vector<Rank>> twins;
  std::set<Rank> taken;
  for (const auto& [rank, timeline] : profile.timelines) {
    twins[rank] = {rank};
    if (std::ssize(profile.timelines) == profile.ranks) continue;
    std::map<Rank, std::size_t> shared;
    for (const int group : groups_of_ranks[rank]) {
      for (const Rank member : profile.groups[group].members) ++shared[member];
    }
    for (const auto& [member, groups] : shared) {
      const bool is_alike = std::ranges::none_of(groups_of_ranks[rank], [&](int group) {
        return profile.groups[group].kind == Parallelism::pipeline;
      });
      if (is_alike && groups == groups_of_ranks[rank].size() &&
          !profile.timelines.contains(member) && taken.insert(member).second) {
        twins[rank].push_back(member);
      }
    }
  }
  return twins;
}

class StepWriter {
 public:
  explicit StepWriter(const Profile& profile)
      : profile_(profile), blocks_(find_blocking_groups(profile)) {
    for (auto& [rank, twins] : find_twins(profile)) {
      ranks_[rank] = std::make_shared<const Groups>(
          Groups{fmt::format("rank_{}", rank), {std::move(twins)}, Parallelism::other});
    }
    for (const Group& group : profile.groups) {
      groups_.push_back(
          std::make_shared<const Groups>(Groups{group.name, {group.members}, group.kind}));
    }
  }

  Step write() && {
    walk(
        profile_, [&](Rank rank, std::size_t event) { add_event(rank, event); },
        [&](int call) { add_call(call); });
    return {profile_.ranks, std::move(actions_), profile_.path};
  }

 private:
  void add(Action action) { actions_.push_back(std::make_shared<const Action>(std::move(action))); }

  static Action pause(std::shared_ptr<const Groups> ranks, std::string stream, Seconds time) {
    Action action;
    action.stream = std::move(stream);
    action.groups = std::move(ranks);
    action.compute = time;
    action.idle = true;
    return action;
  }

  std::string stream_of(int group) const {
    return blocks_[group] ? main_stream : fmt::format("{}_{}", profile_.groups[group].name, group);
  }
  static std::string name_of(int call) { return fmt::format("call_{}", call); }

  void add_event(Rank rank, std::size_t index) {
    const Timeline& timeline = profile_.timelines.at(rank);
    const Event& event = timeline.events[index];
    const int group = event.kind == Event::Kind::end ? -1 : profile_.calls[event.call].group;
    const bool is_elsewhere = group >= 0 && !blocks_[group];
    const bool forks = is_elsewhere && event.kind == Event::Kind::issue;

    if (const Seconds idle = event.idle + (index == 0 ? timeline.begin : 0); idle > 0) {
      add(pause(ranks_[rank], main_stream, idle));
    }
    const std::string issued = fmt::format("issued_by_{}", rank);
    if (event.compute > 0 || forks) {
      Action work = pause(ranks_[rank], main_stream, event.compute);
      work.idle = false;
      if (forks) work.names = {issued};
      add(std::move(work));
    }
    if (!is_elsewhere) return;
    // One stream waits for the other.
    Action join = pause(ranks_[rank], forks ? stream_of(group) : main_stream, 0);
    join.after = {forks ? issued : name_of(event.call)};
    add(std::move(join));
  }

  void add_call(int index) {
    const MeasuredCall& call = profile_.calls[index];
    const int size = profile_.group_of(call).size();
    const bool is_sized = call.basis != SizeBasis::unknown;
    const Seconds kept = call.absent_wait + (is_sized ? 0 : call.own);
    Action action = pause(groups_[call.group], stream_of(call.group), kept);
    if (size > 1) {
      if (kept > 0) add(action);
      action.compute = 0;
      action.idle = false;
      action.engine = call.name().engine;
      action.collective = pool_.share(is_sized ? call.collective : Collective{Op::barrier}, size);
    }
    if (!blocks_[call.group]) action.names = {name_of(index)};
    add(std::move(action));
  }

  const Profile& profile_;
  std::vector<bool> blocks_;
  std::map<Rank, std::shared_ptr<const Groups>> ranks_;
  std::vector<std::shared_ptr<const Groups>> groups_;
  CollectivePool pool_;
  std::vector<std::shared_ptr<const Action>> actions_;
};

}  // namespace

Profile load_profile(const std::string& path, const SourceOptions& options) {
  ProfileOptions known{.step = options.step};
  if (const std::optional<Cluster>& cluster = options.cluster) {
    known.cluster_ranks = cluster->ranks();
    if (cluster->ranks() > 1) known.link_bandwidth = cluster->link(0, 1).bandwidth;
    // A topology of one server says little of where the job's servers end.
    known.ranks_per_server = cluster->servers() > 1 ? cluster->ranks() / cluster->servers()
                                                    : cluster->product().npus_per_server;
  }
  return profile_of(read_folders(path), path, known);
}

Step step_of(const Profile& profile) {
  return with_error_prefix(profile.path, [&] {
    Step step = StepWriter(profile).write();
    if (step.actions.empty())
      throw InputError("no kernel or collective in its step takes any time");
    return step;
  });
}

Figures figures_of(const Profile& profile) {
  Figures figures;
  figures.measured = profile.measured;
  figures.algorithm = "stock";
  figures.notes = profile.notes;
  figures.warnings = profile.warnings;
  return figures;
}

}  // namespace profile

bool is_profile(const std::string& path) { return profile::has_profile_files(path); }

Source read_profile(const std::string& path, const SourceOptions& options) {
  const profile::Profile measured = profile::load_profile(path, options);
  return {step_of(measured), figures_of(measured)};
}

}  // namespace plait::replay
