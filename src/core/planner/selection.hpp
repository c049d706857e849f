// Finds the fastest algorithm for a call. The model of a few typical ranks is quick, and ranks them
// all. The model of all ranks then times the leaders again, as far as a fixed effort goes.
#pragma once

#include <optional>

#include "core/planner/estimate.hpp"
#include "core/planner/task_graph.hpp"

namespace plait {

/// The model of typical ranks may overestimate by this factor, where it takes ranks to be busy that
/// are not.
inline constexpr double most_overestimate = 3;

/// How much of a call the model of all ranks has timed.
enum class Checked : std::uint8_t { no, in_part, in_full };

struct Timed {
  Algorithm algorithm;
  Seconds time = no_limit;
  /// What `in_chunks` was given.
  int chunks = 1;
  Checked checked = Checked::no;
};

/// Whether all ranks have the same data and the same links, which they do not share. The model of
/// typical ranks is then close for long calls, and gets less checking.
bool is_symmetric(const Team& team, const Call& call);

/// By the model of typical ranks. The time is no_limit if it is sure to exceed `limit`.
Timed in_best_chunks(const Algorithm& algorithm, const Estimator& estimator, Engine engine,
                     Seconds limit = no_limit);

/// The same algorithm, timed by the model of all ranks if that takes little enough effort.
Timed checked_time(const Timed& rough, const Team& team, const Call& call, Engine engine);

/// Of the built-in algorithms, on the team's engine. Nothing if none can serve the call.
std::optional<Timed> fastest_builtin(const Team& team, const Call& call);

}  // namespace plait
