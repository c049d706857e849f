// Runs a program on a simulator of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "virtual_cann/launcher/supervisor.hpp"
#include "virtual_cann/protocol/messages.hpp"

namespace plait::cann {

struct Launch {
  std::vector<std::string> command;
  /// As load_cluster takes them.
  std::string topology;
  std::string product{};
  /// One for each of the cluster's first ranks. Without it, the command runs once, as no rank.
  std::optional<int> processes{};
  std::string trace_file{};
  /// The job fails if a function returns an error, even if the program goes on.
  bool fails_on_error = false;
  /// The report is to have a recording.
  bool records = false;
};

struct JobReport {
  Ending ending = Ending::succeeded;
  std::vector<Usage> usage;
  ComputeUsage compute;
  Recording recording;
};

/// Throws InputError if nothing has run. When it returns, no process or file of the job is left.
JobReport launch(const Launch& job);

}  // namespace plait::cann
