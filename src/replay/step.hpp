// One step of a training job: compute and collectives, in the order in which ranks issue them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/collective.hpp"

namespace plait::replay {

/// Equal groups of ranks that do the same thing side by side.
struct Groups {
  std::string name;
  std::vector<std::vector<Rank>> members;
};

struct Action {
  /// For `after`, and for traces. Several actions may have the same name.
  std::vector<std::string> names;
  /// A rank runs each stream's actions in order, and different streams at once.
  std::string stream;
  /// It also waits, on its own ranks, for the latest earlier action of each of these names. If the
  /// two share no rank, it waits for all of that action.
  std::vector<std::string> after;
  std::shared_ptr<const Groups> groups;

  /// Each group calls this as soon as all its ranks are ready. Without one, each rank computes.
  std::shared_ptr<const Collective> collective;
  Seconds compute = 0;
  /// Overrides the algorithm of the settings.
  std::string algorithm;
  /// Its line in the step's file, for errors.
  int line = 0;
};

struct Step {
  /// The step runs on this many of the cluster's ranks, from rank 0.
  int ranks = 0;
  /// With every repeat written out. Repeated actions, and equal collectives, are one object.
  std::vector<std::shared_ptr<const Action>> actions;
  /// The name of the step's file, for errors.
  std::string file{};
};

}  // namespace plait::replay
