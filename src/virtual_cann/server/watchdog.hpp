// Tells a wait that can never end from one for a rank that is merely slow, and fails the first.
#pragma once

#include <list>
#include <set>

#include "virtual_cann/server/waits.hpp"

namespace plait::cann {

/// The job's processes: those that have come, and what is known of the others.
struct Roster {
  std::list<Process> processes;
  /// How many a launcher has started, or 0 if none has said.
  int expected = 0;
  /// The ranks that a launcher has seen exit.
  std::set<int> exited;
  /// Processes that nobody has announced may come.
  bool open = false;
};

/// Call it a few times a second while anybody waits.
void watch(World& world, Communicators& comms, const Roster& roster, std::list<Wait>& waits);
/// For a caller that only polls for a mark. It may do anything next, so that fails only once it
/// needs a rank that has gone.
void watch_poll(World& world, Communicators& comms, const Roster& roster,
                const std::list<Wait>& waits, const Caller& caller,
                const std::shared_ptr<Mark>& mark);

}  // namespace plait::cann
