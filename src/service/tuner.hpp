// Finds by simulation what a tuning table should say.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/planner/tuning_table.hpp"
#include "service/predictor.hpp"

namespace plait {

/// Those whose size every rank knows.
inline constexpr std::array tunable_ops{Op::allreduce, Op::allgather, Op::reduce_scatter,
                                        Op::broadcast, Op::reduce,    Op::scatter,
                                        Op::alltoall};

/// The sizes, ends included, for which a simulated one speaks.
struct SizeRange {
  Bytes sample = 0;
  Bytes from = 0;
  Bytes to = 0;
};

/// In rising order. Each reaches halfway to its neighbours, and at most halfway to half or twice
/// its size, so that the cost model keeps the sizes that lie far from any sample.
std::vector<SizeRange> ranges_around(std::vector<Bytes> samples);

/// Extends the last row instead, if this one continues it.
void append_row(TuningTable::Section& section, const TuningTable::Row& row);

struct Verdict {
  std::string algorithm;
  Seconds time = 0;
  /// Of `auto` without a table.
  Seconds untuned = 0;
  Seconds stock = 0;
};

/// For one communicator. It sees the faults that last, and no earlier table.
class Tuner {
 public:
  Tuner(const Cluster& cluster, const Settings& settings);

  int ranks() const { return predictor_.ranks().front(); }
  const TuningTable::Section& empty_section() const { return section_; }

  Verdict judge(const Collective& collective) const;
  HostUsage cost(const Collective& collective) const;

 private:
  Predictor predictor_;
  TuningTable::Section section_;
};

}  // namespace plait
