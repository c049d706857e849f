// Choices of how a schedule is issued. They change how long an algorithm takes, never its result.
#pragma once

namespace plait {

/// Every option is off by default, so a new one reaches only the policies that name it. That keeps
/// an improvement to Plait's algorithms out of the baseline that they are compared with.
struct SchedulePolicy {
  /// Lanes start each other and share the posted links, on engines where raising a signal takes
  /// longer than issuing it. Otherwise one lane raises all those signals in turn.
  bool spread_signals = false;
  /// A parallel exchange issues the grants of all lanes, then their transfers, then their waits.
  /// Otherwise it issues one whole lane after another.
  bool issue_by_stage = false;
  /// Patterns with logarithmic steps await all acknowledgements after the last step, and an
  /// all-gather sends all grants before the first. Otherwise each step finishes its own handshake.
  bool batch_step_handshakes = false;
  /// A layered algorithm may be cut into chunks, so that its levels work at the same time.
  bool overlap_levels = false;
  /// The pipeline and the railed AlltoAll send their grants over the network early and await its
  /// acknowledgements late, so that those trips overlap the work on the mesh.
  bool hide_network_handshakes = false;
  /// The pipeline gives a part of the data to the NICs in the step for which they would idle,
  /// which takes that part off the mesh.
  bool relieve_mesh = false;
  /// A short railed AlltoAll moves the blocks that stay in an island in the same exchange that
  /// brings the other blocks to their rails, which saves one exchange.
  bool merge_island_exchanges = false;
  /// The double ring's AllReduce copies each rank's block to spare scratch between its
  /// reduce-scatter and its all-gather. Nothing reads the copy: it only costs time.
  bool copy_between_halves = false;
};

/// For the textbook form of an algorithm, in which nothing is hidden behind other work.
inline constexpr SchedulePolicy plain_policy{};

/// Every option that saves time.
inline constexpr SchedulePolicy plait_policy{.spread_signals = true,
                                             .issue_by_stage = true,
                                             .batch_step_handshakes = true,
                                             .overlap_levels = true,
                                             .hide_network_handshakes = true,
                                             .relieve_mesh = true,
                                             .merge_island_exchanges = true};

}  // namespace plait
