// What the profile's calls should have taken, and would take under other settings.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "replay/profile/profile.hpp"
#include "replay/replay.hpp"
#include "service/confidence.hpp"
#include "service/placement.hpp"

namespace plait::diagnose {

/// The calls with the same arguments on groups that sit alike in the cluster.
struct CallClass {
  /// Indices into the profile's calls.
  std::vector<int> calls;
  /// Of its predictions.
  RelativeRange range{};
  /// The sum of its calls' own times.
  Seconds measured = 0;
};

class CallModel {
 public:
  /// Replays the step. The profile must outlive the model.
  CallModel(const replay::profile::Profile& profile, Cluster cluster, Settings settings,
            const replay::Replay::Admit& admit);

  const Cluster& cluster() const { return cluster_; }
  const Settings& settings() const { return settings_; }
  const replay::StepTimes& step() const { return step_; }

  /// Those that took longest come first. Calls of unknown size are in none.
  const std::vector<CallClass>& classes() const { return classes_; }
  /// Null for a call of unknown size.
  const CallClass* class_of(int call) const { return class_of_[call]; }
  /// In the replayed step, where it shares links with the calls beside it.
  Seconds predicted(int call) const { return predicted_[call]; }

  /// One call of the class on an idle cluster. With `collective`, that takes the place of its own.
  /// Nothing if the settings cannot serve it.
  std::optional<Plan> plan(const CallClass& kind, const Settings& settings,
                           const Collective* collective = nullptr) const;
  std::optional<Seconds> time(const CallClass& kind, const Settings& settings,
                              const Collective* collective = nullptr) const;
  /// The same under the job's own settings, simulated only once.
  Seconds alone(const CallClass& kind) const;

 private:
  void replay_step(const replay::Replay::Admit& admit);
  void find_classes();

  const replay::profile::Profile& profile_;
  Cluster cluster_;
  Settings settings_;
  replay::StepTimes step_;
  std::vector<Seconds> predicted_;
  std::vector<CallClass> classes_;
  std::vector<const CallClass*> class_of_;
  mutable std::map<const CallClass*, Seconds> alone_;
};

}  // namespace plait::diagnose
