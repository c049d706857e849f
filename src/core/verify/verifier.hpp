// Proves that the schedules of all ranks are correct, in every interleaving of their tasks.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "core/verify/rules.hpp"

namespace plait::verify {

/// One collective, as each rank calls and runs it. Each function is asked once for each rank.
struct Subject {
  /// Usually a Calls.
  std::function<Call(Rank)> call;
  std::function<Schedule(Rank)> schedule;
};

/// What has been proved about a correct collective. Reductions are treated as commutative but not
/// associative, as they are in floating point.
struct Proof {
  /// The number of tasks of all ranks in one call.
  std::uint64_t tasks = 0;
  /// All ranks get the same bits.
  bool ranks_agree = true;
  /// `repeatable` if no reductions race, and `strict` if every element is also reduced in the same
  /// order.
  Determinism determinism = Determinism::strict;
  /// That order, as "((0 1) 2)", so that it can be compared across sizes. Empty if there is no
  /// single one.
  std::string tree{};
};

/// Proves that the Fabric's rules are kept, that there is no deadlock or race, that no signal is
/// lost or left raised, and that each output byte is made of exactly the right inputs. It does so
/// out of place, and again in place where HCCL allows that. Throws RuleViolation, naming the rank,
/// lane, task and byte range.
///
/// The proof holds whatever runs before and after the call on each rank: an operator that
/// overwrites that rank's scratch and buffers, or any proved collective on the same channels,
/// including this one.
Proof prove(const Hardware& hardware, const Subject& subject);

}  // namespace plait::verify
