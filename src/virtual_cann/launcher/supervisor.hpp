// Runs a job's processes, and sees to it that none outlives the job.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "virtual_cann/launcher/toolkit.hpp"

namespace plait::cann {

enum class Ending { succeeded, failed, not_started, interrupted };

/// Starts the command once for each set of variables. When one fails, or the caller is interrupted
/// or even killed, the others and all their descendants are ended. The caller has only one thread.
/// `exited` is called with each process's number, in a forked copy of the caller.
Ending supervise(const std::vector<std::string>& command, const std::vector<Variables>& processes,
                 const std::function<void(int)>& exited);

}  // namespace plait::cann
