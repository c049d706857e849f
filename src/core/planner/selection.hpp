// Finds the fastest algorithm for a call. The typical-rank model (estimate.hpp) is quick, and gives
// every algorithm a *rough* time. The all-ranks model (graph_time.hpp) then *checks* the most
// promising ones by timing them again, until a fixed budget of effort is spent.
#pragma once

#include <optional>

#include "core/planner/estimate.hpp"
#include "core/planner/task_graph.hpp"

namespace plait {

/// The typical-rank model may overestimate by this factor, because it assumes that all ranks are as
/// busy as the one that it times.
inline constexpr double most_overestimate = 3;

/// How much of a call the all-ranks model has timed.
enum class Checked : std::uint8_t { no, in_part, in_full };

struct Timed {
  Algorithm algorithm;
  Seconds time = no_limit;
  /// The argument of Algorithm::in_chunks that gave `algorithm`.
  int chunks = 1;
  Checked checked = Checked::no;
};

/// Whether all ranks have equal amounts of data and equal links, and share no uplinks. The
/// typical-rank model is then accurate for long calls, so less effort is spent on checking it.
bool is_symmetric(const Team& team, const Call& call);

/// The algorithm in the number of chunks that the typical-rank model finds fastest, with its rough
/// time. The time is no_limit if it is sure to exceed `limit`.
Timed in_best_chunks(const Algorithm& algorithm, const Estimator& estimator, Engine engine,
                     Seconds limit = no_limit);

/// Replaces a rough time by that of the all-ranks model, if that fits the budget of effort.
Timed checked_time(const Timed& rough, const Team& team, const Call& call, Engine engine);

/// The fastest built-in algorithm on the team's engine, or nothing if none can serve the call.
std::optional<Timed> fastest_builtin(const Team& team, const Call& call);

}  // namespace plait
