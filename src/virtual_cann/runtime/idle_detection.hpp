// Tells whether all threads of this process are blocked, so that the simulator can report a
// deadlock.
#pragma once

namespace plait::cann {

enum class ThreadState {
  /// Also wherever /proc does not tell.
  running,
  /// In a system call that time or another process may end.
  sleeping,
  /// It waits, without a time limit, for a lock, a condition or a thread of this process.
  blocked,
  /// It waits for the simulator's reply, which only the runtime can tell.
  in_simulator,
};

/// For the id that the kernel gives a thread of this process.
ThreadState state_of_thread(int thread);

/// Whether every other thread is blocked. It is false while the process has children.
bool other_threads_are_blocked();

}  // namespace plait::cann
