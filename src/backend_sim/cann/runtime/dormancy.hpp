// Whether anything in this process can still happen by itself.
#pragma once

namespace plait::cann {

/// Whether every other thread waits, without a time limit, for a lock, a condition or a thread of
/// this process. It is false wherever /proc does not tell, and once the process has forked.
bool other_threads_sleep_for_good();
void note_fork();

}  // namespace plait::cann
