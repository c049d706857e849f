// Turns a table into one rank's ticks, for as much of a call as fits scratch.
//
// Scratch has a slot for each block that the rank holds, and behind those an inbox. Data that a
// link cannot reduce in flight, or that must be reduced in a fixed order, lands in the inbox.
#pragma once

#include <vector>

#include "core/algorithms/team.hpp"
#include "core/forest/tick_sequence.hpp"
#include "core/forest/transfer_table.hpp"

namespace plait::forest {

/// A table, with what each rank needs in order to find its part without reading the others'.
struct IndexedTable {
  explicit IndexedTable(TransferTable indexed);

  /// Where a transfer lies in the scratch of its two ends.
  struct Places {
    int source_slot = 0;
    int target_slot = 0;
    /// The reductions that the receiver gets before it: their number, and their total positions.
    int earlier_reductions = 0;
    std::int64_t earlier_positions = 0;
  };

  TransferTable table;
  std::vector<Places> places;
  /// For each rank, the transfers that it sends or receives, in order.
  std::vector<std::vector<int>> transfers_of;
  /// The most that any rank has.
  int slots = 0;
  int reductions = 0;
  std::int64_t reduced_positions = 0;
  int peers = 0;
};

/// Whether the team's reductions can go straight into their target, in any order.
bool reduces_in_flight(const Team& team, const Call& call);

/// How a call is cut into rounds. It is the same on all ranks.
struct RoundLayout {
  /// How much of each block a round takes. It is 0 if scratch is too small.
  Bytes window = 0;
  /// Blocks are cut at multiples of this.
  Bytes unit = 1;
  Bytes rounds = 0;
  bool has_inbox = false;
};

RoundLayout layout_of(const IndexedTable& indexed, const Team& team, const Call& call);

std::vector<Tick> ticks_of_round(const IndexedTable& indexed, const Team& team, Rank rank,
                                 const Call& call, const RoundLayout& layout, Bytes round);

}  // namespace plait::forest
