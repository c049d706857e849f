// Says why jobs did not finish.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "backend_sim/job/job_runner.hpp"

namespace plait::sim {

/// The jobs of one machine, by communicator.
using JobRunners = std::map<int, std::unique_ptr<JobRunner>>;

/// Asks each job in turn to name a task or some memory, and returns the first answer.
template <class Ask>
std::string name_in(const JobRunners& runners, Ask&& ask) {
  for (const auto& [communicator, runner] : runners) {
    if (auto text = ask(*runner)) return *text;
  }
  return "a job that has ended";
}

/// Throws RuleViolation or JobFailure for the machine's first failure, or else for a deadlock.
[[noreturn]] void throw_failure(const Machine& machine, const JobRunners& runners);

}  // namespace plait::sim
