#include "diagnose/call_model.hpp"

#include <algorithm>

#include "core/base/progress.hpp"
#include "plait/error.hpp"
#include "replay/profile/read_profile.hpp"
#include "replay/step_graph.hpp"

namespace plait::diagnose {

using replay::profile::MeasuredCall;

CallModel::CallModel(const replay::profile::Profile& profile, Cluster cluster, Settings settings,
                     const replay::Replay::Admit& admit)
    : profile_(profile),
      cluster_(std::move(cluster)),
      settings_(std::move(settings)),
      predicted_(profile.calls.size()),
      class_of_(profile.calls.size()) {
  replay_step(admit);
  find_classes();
}

void CallModel::replay_step(const replay::Replay::Admit& admit) {
  replay::Replay replay(
      std::make_shared<const replay::Workload>(replay::workload_of(step_of(profile_))), cluster_,
      settings_);
  if (admit) admit(replay.cost());
  const std::vector<replay::Span> spans = replay.time_nodes(nullptr, admit);
  step_ = replay.summarise(spans, replay.approximations());
  std::size_t call = 0;
  for (replay::NodeId node = 0; node < spans.size(); ++node) {
    if (!replay.workload().nodes()[node].operation->collective) continue;
    while (profile_.group_of(profile_.calls[call]).size() == 1) ++call;
    predicted_[call++] = spans[node].end - spans[node].start;
  }
}

void CallModel::find_classes() {
  std::vector<PlacementKey> placements;
  placements.reserve(profile_.groups.size());
  for (const auto& group : profile_.groups)
    placements.push_back(placement_of(cluster_, group.members));

  replay::CollectivePool pool;
  std::map<std::tuple<PlacementKey, std::string, const Collective*, std::optional<Engine>>,
           std::size_t>
      known;
  for (int index = 0; index < std::ssize(profile_.calls); ++index) {
    const MeasuredCall& call = profile_.calls[index];
    if (call.basis == replay::profile::SizeBasis::unknown) continue;
    const replay::profile::Group& group = profile_.group_of(call);
    const auto [entry, is_new] =
        known.try_emplace({placements[call.group], group.name,
                           pool.share(call.collective, group.size()).get(), call.name().engine},
                          classes_.size());
    if (is_new) classes_.emplace_back();
    classes_[entry->second].calls.push_back(index);
    classes_[entry->second].measured += call.own;
  }
  std::ranges::stable_sort(classes_, std::greater(), &CallClass::measured);
  for (CallClass& kind : classes_) {
    if (const std::optional<Plan> usual = plan(kind, settings_)) {
      kind.range = relative_range_of(*usual, usual->groups.front());
    }
    for (const int call : kind.calls) class_of_[call] = &kind;
  }
}

std::optional<Plan> CallModel::plan(const CallClass& kind, const Settings& settings,
                                    const Collective* collective) const {
  const MeasuredCall& call = profile_.calls[kind.calls.front()];
  Settings own = settings;
  // The name of a call may say which engine ran it. That holds while library and mode are the
  // job's.
  if (call.name().engine && settings.algorithm == settings_.algorithm &&
      settings.expansion_mode == settings_.expansion_mode) {
    own.engine = call.name().engine;
  }
  try {
    const Predictor predictor(cluster_, own, {profile_.group_of(call).members});
    return predictor.plan({collective != nullptr ? *collective : call.collective}, own.algorithm);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<Seconds> CallModel::time(const CallClass& kind, const Settings& settings,
                                       const Collective* collective) const {
  // How many of these will be asked for is not known, so they leave the progress where it is.
  const ProgressPart unseen(1, 1);
  const std::optional<Plan> planned = plan(kind, settings, collective);
  return planned ? std::optional(simulate(*planned).last.time) : std::nullopt;
}

Seconds CallModel::alone(const CallClass& kind) const {
  const auto [known, is_new] = alone_.try_emplace(&kind);
  if (is_new) known->second = time(kind, settings_).value_or(predicted(kind.calls.front()));
  return known->second;
}

}  // namespace plait::diagnose
