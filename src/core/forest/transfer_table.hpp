// A synthesised schedule as plain data: who sends which part of which block to whom, and in which
// tick. It names fractions and not bytes, so one table serves every size.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::forest {

/// A position counts from 0 at the start of a block to this at its end.
inline constexpr int block_end = 1 << 20;
/// The largest communicator that a table may be for.
inline constexpr int most_ranks = 1024;

/// The sender holds the range, with all that it must add to it, since an earlier tick.
struct Transfer {
  int tick = 0;
  Rank from = 0;
  Rank to = 0;
  /// The rank whose share it is. An AllReduce, Broadcast or Reduce has only block 0, and an
  /// AlltoAll has block `source * ranks + destination`.
  int block = 0;
  /// Positions in the block.
  int begin = 0;
  int end = 0;
  /// The receiver adds it to its own data.
  bool reduces = false;

  bool operator==(const Transfer&) const = default;
};

int blocks_of(Op op, int ranks);

struct TransferTable {
  Op op = Op::allgather;
  int ranks = 1;
  Rank root = 0;
  /// Whether what is reduced rests for a tick before it is sent on. A rank that must reduce by
  /// itself, and not in flight, can then do so beside its transfers.
  bool rests_after_reducing = false;
  /// Whether ranks keep the same peers from tick to tick, and so need few grants.
  bool is_steady = false;
  /// In the order of their ticks.
  std::vector<Transfer> transfers{};

  int blocks() const { return blocks_of(op, ranks); }
  bool operator==(const TransferTable&) const = default;
};

/// The operator whose table serves `op`: AllGatherV and ReduceScatterV take those of equal shares.
Op tabled_op(Op op);
/// Whether a table can serve the operator.
bool has_table(Op op);

/// One word of Base64, which ends with a checksum.
std::string encode(const TransferTable& table);
/// Throws InputError if the text is damaged, or if it names a rank or range that cannot exist.
TransferTable decode(std::string_view text);

}  // namespace plait::forest
