// The typical-rank model, which is the quicker of the planner's two cost models; graph_time.hpp has
// the other. It runs an algorithm on a few ranks, each by itself, and times their tasks as if every
// peer kept pace with them. So it needs no simulator, and no formula for each algorithm.
#pragma once

#include <limits>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {

inline constexpr Seconds no_limit = std::numeric_limits<Seconds>::infinity();
/// The bytes that each rank of an alltoallv is assumed to send in all. No rank knows the others'
/// counts, and all must choose the same algorithm.
inline constexpr Bytes typical_alltoallv = 64 * MiB;

/// Estimates the time of algorithms for one collective. The estimates ignore faults, and are the
/// same on every rank.
class Estimator {
 public:
  /// The call may be any rank's.
  Estimator(Team team, const Call& call);

  /// The time of the slowest typical rank. Returns no_limit if the algorithm cannot serve the call,
  /// or as soon as the time is sure to exceed `limit`.
  Seconds time(const Algorithm& algorithm, Engine engine, Seconds limit = no_limit) const;
  /// An estimator normally assumes that whenever a rank uses an uplink, so do the ranks that share
  /// it, which may be too slow. The one returned assumes that no other rank does, which may be too
  /// fast.
  Estimator uncrowded() const;
  /// False for an alltoallv. It is timed as an alltoall, but its ranks have no length in common
  /// that they could cut into equally many chunks.
  bool can_be_cut_into_chunks() const { return op_ != Op::alltoallv; }

 private:
  struct TypicalRank {
    Rank rank;
    Call call;
    /// As AnalyticTimer takes them.
    std::vector<int> uplink_sharers;
  };

  Team team_;
  Op op_;
  std::vector<TypicalRank> typical_ranks_;
  /// The typical ranks' calls may be those of a ScaledSample. Their times are multiplied by this.
  double scale_ = 1;
};

/// Rebuilds the collective from one rank's call, using only what is equal on all ranks. A rank does
/// not know the others' blocks in an alltoallv, so that becomes an alltoall of typical_alltoallv.
Collective common_collective(const Call& call, int ranks);

}  // namespace plait
