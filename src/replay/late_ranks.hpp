// One compute node stands for many ranks, on the grounds that they start and end together. An NPU
// that a fault makes late does not, and nor do the ranks that come to wait for it.
#pragma once

#include <set>

#include "replay/workload.hpp"

namespace plait::replay {

/// The same work, with compute nodes split until the ranks of each really do start together.
Workload with_late_ranks_apart(const Workload& workload, const std::set<Rank>& late);

}  // namespace plait::replay
