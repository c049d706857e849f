// Weighs load against the cost of tasks: it schedules forests with several lengths of tick and of
// chunk, and keeps the table that should be fastest for one size of call on the product.
#pragma once

#include "core/forest/transfer_table.hpp"
#include "synthesis/packed_forest.hpp"

namespace plait::synthesis {

struct TimedTable {
  forest::TransferTable table{};
  /// By the model in table_time.hpp.
  Seconds time = 0;
};

TimedTable fastest_table(const LinkGraph& graph, const Team& team, const Call& call,
                         const std::vector<Forest>& forests);

}  // namespace plait::synthesis
