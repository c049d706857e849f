// Goes through pending work without a clock, to find races and cycles of waits. Neither depends on
// timing, so checking one valid order is enough.
#pragma once

#include <string>
#include <vector>

#include "virtual_cann/server/pending_work.hpp"

namespace plait::cann {

struct OrderCheck {
  struct OrderedStep {
    Queue* queue;
    QueuedStep step;
  };
  struct Finding {
    /// A position in `steps`.
    std::size_t step = 0;
    Status status = Status::internal;
    std::string reason;
  };

  /// In an order in which each comes after those that it waits for. They have been removed from
  /// their queues.
  std::vector<OrderedStep> steps;
  std::vector<Finding> findings;
  /// The queues that could not reach their ends, and a report of what they wait for.
  std::vector<Queue*> cycle;
  std::string cycle_report;
};

OrderCheck check_order(World& world, const PendingWork& work);

}  // namespace plait::cann
