// Finds deadlocks. It fails the waits that can never end, and leaves those for a rank that is
// merely slow.
#pragma once

#include <list>
#include <set>

#include "virtual_cann/server/waits.hpp"

namespace plait::cann {

/// The job's processes: those that have come, and what is known of the others.
struct JobProcesses {
  std::list<Process> processes;
  /// How many a launcher has started, or 0 if none has said.
  int expected = 0;
  /// The ranks that a launcher has seen exit.
  std::set<int> exited;
  /// Further processes may connect, although no launcher has announced them.
  bool open = false;
};

/// Call it a few times a second while anybody waits.
void watch(World& world, Communicators& comms, const JobProcesses& job, std::list<Wait>& waits);
/// For a caller that only polls for a mark. Such a caller is not blocked and may yet submit
/// anything, so it fails only if it needs a rank that has exited or left.
void watch_poll(World& world, Communicators& comms, const JobProcesses& job,
                const std::list<Wait>& waits, const Caller& caller,
                const std::shared_ptr<Mark>& mark);

}  // namespace plait::cann
