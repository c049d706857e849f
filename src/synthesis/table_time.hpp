// Estimates the time of a table from the product's costs, in order to compare tables.
#pragma once

#include "core/forest/transfer_table.hpp"
#include "synthesis/link_graph.hpp"

namespace plait::synthesis {

/// Of one round on blocks of so many bytes. It takes every tick to last as long as its busiest
/// resource, with the tasks and signals around that, unless issuing the tasks takes longer.
Seconds time_of_round(const forest::TransferTable& table, const LinkGraph& graph, const Team& team,
                      Bytes block, bool has_inbox);

}  // namespace plait::synthesis
