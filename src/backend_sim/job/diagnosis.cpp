#include "backend_sim/job/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/text/units.hpp"
#include "plait/error.hpp"

namespace plait::sim {
namespace {

constexpr std::size_t most_stalls_listed = 32;

std::string list_ranks(std::vector<Rank> ranks) {
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return text::format_ranks(ranks);
}

/// One fault often stops many queues at once, in an order that depends on the network. Taking the
/// lowest of those queues gives the same message in every simulator.
const Failure& first_failure(const std::vector<Failure>& failures) {
  const Failure* first = &failures.front();
  if (first->violation) return *first;
  for (const Failure& failure : failures) {
    if (failure.time == first->time && !failure.violation && failure.queue < first->queue)
      first = &failure;
  }
  return *first;
}

}  // namespace

void throw_failure(const Machine& machine, const JobRunners& runners) {
  std::vector<Rank> unfinished;
  for (const auto& [communicator, runner] : runners) {
    std::ranges::copy(runner->unfinished_ranks(), std::back_inserter(unfinished));
  }
  if (!machine.failures().empty()) {
    const Failure& first = first_failure(machine.failures());
    if (first.violation) throw RuleViolation(first.reason);
    throw JobFailure(fmt::format("{}; ranks affected: {}", first.reason, list_ranks(unfinished)));
  }

  std::string message = fmt::format("deadlock: ranks {} cannot finish", list_ranks(unfinished));
  std::vector<Stall> stalls = machine.stalls();
  // Waits for another rank come first: a wait for a lane of the same rank is only a consequence.
  std::ranges::stable_partition(stalls, [](const Stall& at) { return at.task.peer != no_peer; });
  for (std::size_t i = 0; i < std::min(stalls.size(), most_stalls_listed); ++i) {
    message += "\n  stuck at " + name_in(runners, [&](const JobRunner& runner) {
                 return runner.name_present_task(stalls[i].queue);
               });
  }
  if (stalls.size() > most_stalls_listed) {
    message += fmt::format("\n  and {} more lanes", stalls.size() - most_stalls_listed);
  }
  throw JobFailure(message);
}

}  // namespace plait::sim
