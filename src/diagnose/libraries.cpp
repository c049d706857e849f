// Finds algorithms and engines under which the step's calls are predicted to be faster.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/topology/expansion_mode.hpp"
#include "diagnose/checks.hpp"

namespace plait::diagnose {
namespace {

/// Each alternative simulates so many classes, those that took longest.
constexpr std::size_t most_classes = 24;

struct Alternative {
  FindingKind kind;
  std::string subject;
  std::string remedy;
  Settings settings;
};

bool uses_network(const Context& context) {
  const Cluster& cluster = context.model.cluster();
  return std::ranges::any_of(context.profile.groups, [&](const replay::profile::Group& group) {
    return cluster.place(group.members.front()).server !=
           cluster.place(group.members.back()).server;
  });
}

std::vector<Alternative> alternatives(const Context& context) {
  const Settings& usual = context.model.settings();
  std::vector<Alternative> found;
  if (usual.algorithm != "stock") return found;

  Settings ours = usual;
  ours.algorithm = "deployed";
  ours.engine.reset();
  found.push_back(
      {FindingKind::better_algorithm, "Plait's algorithms",
       "Run the job on Plait's libhccl.so with PLAIT_MODE=auto. `plait replay --algo "
       "stock,deployed` compares the two on this profile, and plait-bench on the cluster.",
       ours});
  for (const char* const name : {"ring", "H-D_R", "NHR", "NB", "pipeline"}) {
    if (!uses_network(context)) break;
    Settings other = usual;
    other.hccl_algo = fmt::format("level0:NA;level1:{}", name);
    found.push_back({FindingKind::better_algorithm, fmt::format("HCCL's {} between servers", name),
                     fmt::format("Set HCCL_ALGO=\"{}\".", other.hccl_algo), other});
  }
  const Chip chip = context.model.cluster().product().chip;
  for (const char* const value : {"HOST", "AI_CPU", "AIV"}) {
    const std::optional<ExpansionMode> mode = expansion_mode_named(value, chip);
    if (!mode || *mode == ExpansionMode::unset || !is_modelled(*mode, chip)) continue;
    Settings other = usual;
    other.expansion_mode = value;
    other.engine.reset();
    found.push_back(
        {FindingKind::better_engine, fmt::format("the engine {}", value),
         fmt::format("Set HCCL_OP_EXPANSION_MODE={}.{}", value,
                     *mode == ExpansionMode::aiv
                         ? " Its kernels take vector cores, which compute beside them then lacks."
                         : ""),
         other});
  }
  return found;
}

struct Trial {
  /// Negative for calls that would be slower.
  CallSavings savings;
  Seconds total = 0;
  /// Of the class that gains most.
  std::string evidence;
};

/// A gain counts only if it is beyond the model's range. Every loss counts.
Trial try_out(const Context& context, const Settings& settings) {
  const CallModel& model = context.model;
  const std::span classes(model.classes());
  Trial trial;
  Seconds most = 0;
  for (const CallClass& kind : classes.first(std::min(classes.size(), most_classes))) {
    const Seconds usual = model.alone(kind);
    const Seconds other = model.time(kind, settings).value_or(usual);
    const bool gains = other < usual * kind.range.low;
    if (usual == 0 || (!gains && other <= usual)) continue;
    Seconds gain = 0;
    for (const int call : kind.calls) {
      // A call that was faster than predicted has less to gain.
      const Seconds own = context.times.own[call];
      const Seconds saved = gains ? std::clamp(own - other, 0.0, usual - other) : usual - other;
      gain += trial.savings[call] = saved;
    }
    trial.total += gain;
    if (gain <= most) continue;
    most = gain;
    trial.evidence = fmt::format(
        "The {} took {}. It is predicted to take {} as it runs now, or at least {}, and {} this "
        "way.",
        describe_call(context.profile, kind.calls.front()),
        time_text(kind.measured / static_cast<double>(kind.calls.size())), time_text(usual),
        time_text(usual * kind.range.low), time_text(other));
  }
  return trial;
}

}  // namespace

Candidates find_better_libraries(const Context& context) {
  // Only the best of each kind is kept, and Plait's own library is a kind by itself.
  std::map<std::pair<FindingKind, std::string>, std::pair<Seconds, Candidate>> best;
  for (const Alternative& other : alternatives(context)) {
    Trial trial = try_out(context, other.settings);
    auto& [most, candidate] = best[{other.kind, other.settings.algorithm}];
    if (trial.total <= most) continue;
    most = trial.total;
    candidate = {{other.kind, other.subject, {}, trial.evidence, other.remedy},
                 shortening(std::move(trial.savings))};
  }
  Candidates candidates;
  for (auto& [kind, found] : best) {
    if (found.first > 0) candidates.push_back(std::move(found.second));
  }
  return candidates;
}

}  // namespace plait::diagnose
