// Finds the order of servers in which a job runs fastest, for `plait topo --order`.
#pragma once

#include <optional>
#include <string>

#include "cli/sweep.hpp"
#include "replay/server_order.hpp"

namespace plait::cli {

struct OrderProposal {
  replay::ServerOrder order;
  /// The job's simulated time in the cluster's own order, and in this one.
  Seconds before = 0;
  Seconds after = 0;
  bool approximate = false;
};

/// `layout` is a step or model file, or groups as `predict --groups` takes them. The cluster's own
/// order is kept unless another is clearly faster. Nothing if a simulation has failed, which
/// `status` and standard error then tell.
std::optional<OrderProposal> propose_order(const std::string& layout, const Cluster& cluster,
                                           const BudgetOptions& budget, Exit& status);

/// As "simulated: 812.4 ms in the given order, 640.1 ms in this one, a gain of 1.27x".
std::string describe(const OrderProposal& proposal);

}  // namespace plait::cli
