// Which algorithm serves a call, and why. It needs no simulator, and every rank decides alike.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/algorithms/algorithm.hpp"

namespace plait {

struct Choice {
  Algorithm algorithm;
  std::string reason;
  /// The vendor's library, on its own engine, is expected to be faster than `algorithm` on ours.
  bool prefer_vendor = false;
  /// The user has fixed the algorithm, with PLAIT_ALGO or HCCL_DETERMINISTIC=strict.
  bool pinned = false;
};

struct Candidate {
  Algorithm algorithm;
  /// Why it cannot serve the call, if so.
  std::optional<std::string> obstacle;
  /// By the typical-rank model. It is 0 if there is an obstacle, or if estimates are unwanted.
  Seconds estimate = 0;
};

/// Whether `candidates` estimates each algorithm's time, which takes seconds on a large team.
enum class Estimates : std::uint8_t { wanted, unwanted };

struct PlannerOptions {
  /// The value of HCCL_ALGO.
  std::string hccl_algo{};
  /// The text of a tuning table, and the name to give it in errors.
  std::string tuning_table{};
  std::string tuning_file{};
  /// Algorithms from plugins.
  std::vector<Algorithm> extra{};
  /// The value of PLAIT_ALGO: an algorithm that `auto` takes wherever it can run.
  std::string preferred{};
};

class Planner {
 public:
  /// Throws InputError for a bad HCCL_ALGO, PLAIT_ALGO or tuning table.
  explicit Planner(Team team, PlannerOptions options = {});

  /// `wanted` is auto, stock or an algorithm's name. The call may be any rank's. Throws InputError
  /// for an unknown name, and Unsupported if that algorithm cannot serve the call.
  Choice choose(const Call& call, std::string_view wanted = "auto") const;
  /// Every built-in and extra algorithm. If the team has slow links or NICs, it adds one that gives
  /// them less data; no other candidate depends on faults.
  std::vector<Candidate> candidates(const Call& call,
                                    Estimates estimates = Estimates::wanted) const;

  /// Whether the tuning table says that a link or NIC is down, and has an AllGather that avoids it.
  bool goes_round_dead_parts() const;

  const Team& team() const { return team_; }

 private:
  class State;
  Team team_;
  std::shared_ptr<const State> state_;
};

}  // namespace plait
