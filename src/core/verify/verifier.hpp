// Proves the schedules of all ranks right, for every interleaving.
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

/// What holds of a right collective. A reduction counts as commutative, but not as associative.
struct Proof {
  /// Of all ranks, in one call.
  std::uint64_t tasks = 0;
  /// All ranks get the same bits.
  bool ranks_agree = true;
  /// `repeatable` if no reductions race, and `strict` if all elements also share one tree.
  Determinism determinism = Determinism::strict;
  /// That tree, as "((0 1) 2)", to compare across sizes. Empty if there is none.
  std::string tree{};
};

/// Runs the subject out of place, and again in place where HCCL allows that. Before and after it,
/// another operator overwrites every rank's own scratch, the caller its buffers, and any proved
/// collective may use the channels, itself included. Proves that the Fabric's rules are kept, that
/// there is no deadlock, race, lost signal or leftover, and that each output byte is made of
/// exactly the right inputs. Throws RuleViolation, naming the rank, lane, task and byte range.
Proof prove(const Hardware& hardware, const Subject& subject);

}  // namespace plait::verify
