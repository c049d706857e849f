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

}  // namespace

void throw_failure(const Machine& machine, const Fabrics& fabrics) {
  std::vector<Rank> unfinished;
  for (const auto& [communicator, fabric] : fabrics) {
    std::ranges::copy(fabric->unfinished_ranks(), std::back_inserter(unfinished));
  }
  if (!machine.failures().empty()) {
    const Failure& first = machine.failures().front();
    if (first.violation) throw RuleViolation(first.reason);
    throw JobFailure(fmt::format("{}; ranks affected: {}", first.reason, list_ranks(unfinished)));
  }

  std::string message = fmt::format("deadlock: ranks {} cannot finish", list_ranks(unfinished));
  std::vector<Stall> stalls = machine.stalls();
  // A lane that waits for another lane only passes the blame on.
  std::ranges::stable_partition(stalls, [](const Stall& at) { return at.task.peer != no_peer; });
  for (std::size_t i = 0; i < std::min(stalls.size(), most_stalls_listed); ++i) {
    message += "\n  stuck at " + name_in(fabrics, [&](const JobRunner& fabric) {
                 return fabric.name_present_task(stalls[i].queue);
               });
  }
  if (stalls.size() > most_stalls_listed) {
    message += fmt::format("\n  and {} more lanes", stalls.size() - most_stalls_listed);
  }
  throw JobFailure(message);
}

}  // namespace plait::sim
