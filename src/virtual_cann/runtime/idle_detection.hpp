// Whether anything in this process can still happen by itself.
#pragma once

namespace plait::cann {

/// Whether every other thread waits, without a time limit, for a lock, a condition or a thread of
/// this process. It is false wherever /proc does not tell, and while the process has children.
bool other_threads_sleep_for_good();

}  // namespace plait::cann
