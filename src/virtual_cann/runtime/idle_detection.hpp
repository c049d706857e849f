// Tells whether all threads of this process are blocked, so that the simulator can report a
// deadlock.
#pragma once

namespace plait::cann {

/// Whether every other thread waits, without a time limit, for a lock, a condition or a thread of
/// this process. It is false wherever /proc does not tell, and while the process has children.
bool other_threads_are_blocked();

}  // namespace plait::cann
