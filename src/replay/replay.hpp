// Runs a step on a simulated cluster.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "replay/graph.hpp"
#include "service/predictor.hpp"
#include "service/tracer.hpp"

namespace plait::replay {

/// The calls of one operator on one kind of group, which one library runs.
struct Traffic {
  std::string group;
  Op op = Op::allreduce;
  /// The mean over the groups.
  double calls = 0;
  Seconds time = 0;
  Library library = Library::plait;
};

struct StepTimes {
  Seconds step = 0;
  /// Of the rank that computes longest. Where its streams compute at once, that counts once.
  Seconds compute = 0;
  /// How much shorter the step would be if collectives took no time.
  Seconds exposed = 0;
  /// As that of a Prediction, for any of its collectives.
  bool approximate = false;
  std::vector<Traffic> traffic{};
};

/// A collective that shares no link and no NPU with another while it runs takes the time that it
/// takes alone, which is simulated once. So the step is first played with those times. Collectives
/// that turn out to overlap are then simulated together, until no more do.
class Replay {
 public:
  /// Chooses the algorithms, and simulates nothing. It refers to `step` and `activities`, which
  /// must be those for the cluster's faults.
  Replay(const Step& step, const std::vector<Activity>& activities, const Cluster& cluster,
         const Settings& settings);

  /// It cannot know yet which collectives overlap.
  HostUsage cost() const;
  /// Is told what those that overlap will have cost before they are simulated, and may throw.
  using Admit = std::function<void(const HostUsage&)>;
  StepTimes run(Tracer* tracer = nullptr, const Admit& admit = {});

 private:
  /// A collective on a group, however often it is called.
  struct Routine {
    /// One, or the contenders for `best` until one has won.
    std::vector<Plan> plans;
    Seconds alone = 0;
    /// Its ranks, and then its wires, numbered after the ranks of the cluster.
    std::vector<int> resources{};
  };
  struct Span {
    Seconds start = 0;
    Seconds end = never;
  };

  HostUsage cost_of_simulating(const std::vector<bool>& chosen, sim::Extent extent) const;
  void time_alone(Routine& routine);
  void choose_traced(const Tracer& tracer);
  std::vector<Span> play_until_overlaps_are_known(const Admit& admit);
  std::vector<Span> play(Tracer* tracer);
  static std::vector<ActivityId> by_start(const std::vector<Span>& spans);
  bool mark_overlaps(const std::vector<Span>& spans);
  void require_live_npus(const std::vector<Span>& spans) const;
  std::vector<Rank> unfinished_ranks(const std::vector<Span>& spans) const;
  Seconds longest_compute(const std::vector<Span>& spans) const;
  StepTimes summarise(const std::vector<Span>& spans) const;

  const std::vector<Activity>& activities_;
  Cluster cluster_;
  bool exact_;
  std::vector<Routine> routines_;
  /// For each activity. Compute has no routine.
  std::vector<int> routine_of_;
  std::vector<bool> simulated_;
  bool traces_tasks_ = false;
  bool approximate_ = false;
};

}  // namespace plait::replay
