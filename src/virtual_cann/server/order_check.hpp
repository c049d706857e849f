// Walks through a closure without a clock, to find races and wait cycles. Neither depends on
// timing, so one order speaks for all.
#pragma once

#include <string>
#include <vector>

#include "virtual_cann/server/pending_work.hpp"

namespace plait::cann {

struct Rehearsal {
  struct Released {
    Queue* queue;
    Step step;
  };
  struct Finding {
    /// A position in `steps`.
    std::size_t step = 0;
    Status status = Status::internal;
    std::string reason;
  };

  /// Each comes after those that it waits for. They have left their queues.
  std::vector<Released> steps;
  std::vector<Finding> findings;
  /// The queues that stopped short, and what they wait for.
  std::vector<Queue*> cycle;
  std::string cycle_report;
};

Rehearsal rehearse(World& world, const Closure& closure);

}  // namespace plait::cann
