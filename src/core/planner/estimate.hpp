// The planner's cost model. It times the tasks of a few typical ranks, and takes each peer to be as
// far along as the rank itself. So it needs no simulator, and no formula for each algorithm.
#pragma once

#include <limits>
#include <vector>

#include "core/algorithms/algorithm.hpp"
#include "core/base/arithmetic.hpp"

namespace plait {

inline constexpr Seconds no_limit = std::numeric_limits<Seconds>::infinity();
/// What a rank of an alltoallv is taken to send in all.
inline constexpr Bytes typical_alltoallv = 64 * MiB;

/// Estimates for one collective. They ignore faults, and are the same on every rank.
class Estimator {
 public:
  /// The call may be any rank's.
  Estimator(Team team, const Call& call);

  /// It stops early, with no_limit, once the time is sure to exceed `limit`.
  Seconds time(const Algorithm& algorithm, Engine engine, Seconds limit = no_limit) const;
  /// This one takes all ranks of a leaf to use its uplinks whenever one does. In the one returned,
  /// a rank has them to itself. The truth lies between.
  Estimator uncrowded() const;
  /// False for an alltoallv. It is timed as an alltoall, but its ranks have no length in common
  /// that they could cut into equally many chunks.
  bool can_be_cut_into_chunks() const { return op_ != Op::alltoallv; }

 private:
  struct Sample {
    Rank rank;
    Call call;
    /// Of the team, on this rank's leaf switch.
    int leaf_ranks;
  };

  Team team_;
  Op op_;
  std::vector<Sample> samples_;
  /// The samples are of an ScaledSample.
  double scale_ = 1;
};

/// The collective of which `call` is a part, as far as all ranks know it alike. Nobody knows the
/// blocks of an alltoallv, so it becomes an alltoall of a typical size.
Collective common_collective(const Call& call, int ranks);

}  // namespace plait
