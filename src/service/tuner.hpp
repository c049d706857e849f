// Finds by simulation what a tuning table should say.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/planner/tuning_table.hpp"
#include "service/predictor.hpp"

namespace plait {

/// A table is looked up by size, and all ranks must find the same row. So only operators whose size
/// every rank knows can be tuned.
inline constexpr std::array tunable_ops{Op::allreduce, Op::allgather, Op::reduce_scatter,
                                        Op::broadcast, Op::reduce,    Op::scatter,
                                        Op::alltoall};

/// The sizes, ends included, that take the algorithm which was fastest at the size `sample`.
struct SizeRange {
  Bytes sample = 0;
  Bytes from = 0;
  Bytes to = 0;
};

/// In rising order. Each reaches halfway to its neighbours, and at most halfway to half or twice
/// its size, so that the cost model keeps the sizes that lie far from any sample.
std::vector<SizeRange> ranges_around(std::vector<Bytes> samples);

/// Appends the row, or extends the last one if this continues it with the same choice. `schedule`
/// is that of a TuningResult.
void append_row(TuningTable::Section& section, TuningTable::Row row,
                std::string_view schedule = {});

struct TuningResult {
  /// The fastest algorithm, and its time. A time is `never` if a dead part stops the call, and if
  /// it stops every algorithm, none is named.
  std::string algorithm;
  Seconds time = 0;
  /// For `forest`, its encoded table.
  std::string schedule{};
  /// The times of `auto` without a table, and of `stock`.
  Seconds untuned = 0;
  Seconds stock = 0;
};

/// Tunes one communicator. It allows for parts that are slow or down from the start, but not for
/// faults that happen later, and it ignores any earlier table.
class Tuner {
 public:
  Tuner(const Cluster& cluster, const Settings& settings);

  int ranks() const { return predictor_.ranks().front(); }
  const TuningTable::Section& empty_section() const { return section_; }

  /// Simulates `best`, `auto` and `stock`.
  TuningResult compare(const Collective& collective) const;
  HostUsage cost(const Collective& collective) const;

 private:
  Predictor predictor_;
  TuningTable::Section section_;
};

}  // namespace plait
