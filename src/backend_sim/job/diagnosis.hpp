// Says why jobs did not finish.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend_sim/job/job_runner.hpp"

namespace plait::sim {

/// The jobs of one machine, by communicator.
using Fabrics = std::map<int, std::unique_ptr<JobRunner>>;

/// What the first job that knows a thing calls it.
template <class Ask>
std::string name_in(const Fabrics& fabrics, Ask&& ask) {
  for (const auto& [communicator, fabric] : fabrics) {
    if (auto text = ask(*fabric)) return *text;
  }
  return "a job that has ended";
}

/// Throws RuleViolation or JobFailure for the machine's first failure, or else for a deadlock.
[[noreturn]] void throw_failure(const Machine& machine, const Fabrics& fabrics);

}  // namespace plait::sim
