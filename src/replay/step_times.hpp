// Where a step's time goes, worked out from when each node of its workload ran.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/workload.hpp"
#include "service/confidence.hpp"

namespace plait::replay {

/// When a node ran.
struct Span {
  Seconds start = 0;
  Seconds end = never;
};

/// The shortcuts of a simulation that cost it some accuracy.
struct Approximations {
  bool any = false;
  bool lockstep = false;

  void add(Approximations more) {
    any |= more.any;
    lockstep |= more.lockstep;
  }
};

/// The calls of one operator on one kind of group, which one library runs.
struct Traffic {
  std::string group;
  Op op = Op::allreduce;
  /// The mean over the groups.
  double calls = 0;
  Seconds time = 0;
  Library library = Library::plait;
};

/// What one rank does at evenly spaced instants of the step, as a character for each instant.
struct Activity {
  static constexpr std::size_t instants = 1000;
  static constexpr char nothing = ' ';
  static constexpr char computing = 'c';
  static constexpr char symbol_of(Parallelism kind) {
    return static_cast<char>('0' + static_cast<int>(kind));
  }

  Rank rank = 0;
  std::string compute = std::string(instants, nothing);
  std::string traffic = std::string(instants, nothing);
};

/// Indexed by Parallelism.
using TimeByParallelism = std::array<Seconds, all_parallelisms.size()>;

struct StepTimes {
  Seconds step = 0;
  /// Of the rank that computes longest. Where its streams compute at once, that counts once.
  Seconds compute = 0;
  /// How much shorter the step would be if collectives took no time.
  Seconds exposed = 0;
  /// Whether any of its collectives was approximate, as a Prediction can be.
  bool approximate = false;
  std::vector<Traffic> traffic{};
  /// Of `step`. It is validated if each collective would be when called alone.
  Confidence confidence{};
  /// They add up to `exposed`, and are in proportion to what the step would gain if only that kind
  /// of traffic took no time.
  TimeByParallelism exposed_by{};
  /// Of a few ranks, spread over the step's.
  std::vector<Activity> timeline{};
  /// How many ranks have work.
  int ranks = 0;

  /// The time in which the rank that computes longest waits for other ranks' compute, or its host.
  Seconds bubble() const { return std::max(0.0, step - compute - exposed); }
};

/// What the planner knows of a node's collective.
struct CallFacts {
  Library library = Library::plait;
  RelativeRange range{};
};

/// `facts_of` is asked only about collectives.
StepTimes summarise(const Workload& workload, const Cluster& cluster, std::span<const Span> spans,
                    const std::function<const CallFacts&(NodeId)>& facts_of);

}  // namespace plait::replay
