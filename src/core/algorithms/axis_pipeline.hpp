// A pipeline in which a rank exchanges data with all peers of an axis in every tick.
//
// As data goes both ways between any two peers, one signal each way can replace the handshakes of
// all their transfers in a tick. Such a pair of signals is a *sync*. On a posted link that makes
// two tasks where a LaneScope's exchange has six.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/algorithms/grid_axes.hpp"
#include "core/fabric/lane_scope.hpp"

namespace plait {

/// Chunk i passes through it in tick i + `lag`, and sees all that earlier ticks have done on this
/// rank. Every rank has the same stages, whatever the lengths of its own data.
struct AxisStage {
  enum class Access : std::uint8_t {
    /// Only where the links are not posted. It sees all that the peer has done in earlier ticks.
    reads,
    /// Where the links are not posted, it too comes after the peer's earlier ticks.
    writes,
    /// A write that depends on no earlier stage. A posted link starts it before the tick, so that
    /// the wire does not idle during the sync.
    writes_input,
  };

  int lag = 0;
  /// An index into the axes, or nothing for local work.
  std::optional<int> axis;
  Access access = Access::reads;
  /// Enqueues the transfers with the peer at that distance, or for local work gets distance 0.
  std::function<void(LaneScope&, int chunk, int distance)> run;
};

/// Scratch that a chunk uses for n ticks is free for the chunk that enters n + this many later:
/// peers learn of a rank's progress only with a later sync.
inline constexpr int ticks_until_reuse = 2;

/// The links of all axes are posted, or none are. Peers at distances d and d + Axis::lanes share a
/// lane, and are served in the order of distance. A posted write must be followed by a later stage.
void run_axis_pipeline(LaneScope& scope, std::span<const Axis> axes,
                       std::span<const AxisStage> stages, int chunks);

}  // namespace plait
