// How long a collective takes on a simulated cluster.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/collective.hpp"
#include "plait/topology.hpp"

namespace plait {

/// The default of Settings::effort.
inline constexpr Seconds usual_effort = 5;

/// Who calls a collective, and how. Nothing is read from the environment.
struct Settings {
  /// An algorithm's name; `auto`, which libhccl.so picks; `stock`, a model of the vendor's library;
  /// `deployed`, which is `auto`, or `stock` where PLAIT_MODE=auto forwards the call; or `best`,
  /// the fastest by simulation.
  std::string algorithm = "auto";
  /// The cluster's ranks that take part, in the order of the group. By default, all.
  std::vector<Rank> ranks{};
  /// By default the vendor's engine for `stock`, and otherwise the one that Plait uses. For
  /// `deployed` it is Plait's engine, except that `aiv`, which Plait lacks, is the vendor's.
  std::optional<Engine> engine{};
  /// Calls issued back to back, whose mean time is reported.
  int iterations = 1;
  /// Turns off every simulation shortcut.
  bool exact = false;

  /// HCCL_BUFFSIZE, in bytes.
  std::optional<Bytes> buffer_size{};
  /// HCCL_DETERMINISTIC
  Determinism determinism = Determinism::none;
  /// HCCL_ALGO
  std::string hccl_algo{};
  /// PLAIT_ALGO: what `auto` takes wherever it can run.
  std::string preferred{};
  /// PLAIT_TUNING_FILE
  std::string tuning_file{};
  /// PLAIT_PLUGINS: libraries with more algorithms.
  std::vector<std::string> plugins{};
  /// HCCL_OP_EXPANSION_MODE, which selects the vendor's engine for `stock` and `deployed`.
  std::string expansion_mode{};
  /// HCCL_OP_RETRY_ENABLE. Only the vendor retries, so where that is on, `deployed` is `stock`.
  std::string retry_enable{};
  /// `simgrid` is the reference, in which SimGrid's engine runs the links and the clock. It is much
  /// slower than `fast`, and takes no shortcuts, whatever `exact` says.
  Simulator simulator = Simulator::fast;
  /// Times one call between two synchronisations, as the program sees it: with the host's wait.
  /// `iterations` must then be 1.
  bool synchronised = false;
  /// If an exact simulation would take more processor time than this, ranks that are only roughly
  /// alike are simulated as one, and the result is `approximate`. The time is counted, not clocked,
  /// so that every machine gives the same result. It may be infinite.
  Seconds effort = usual_effort;
  /// The input and output are registered with HcclCommSymWinRegister, so that ranks can reach each
  /// other's without copies through the HCCL buffer. It needs one A3 super-pod of equal servers.
  bool symmetric = false;
};

/// Whose algorithm runs a call.
enum class Library : std::uint8_t { plait, vendor };

constexpr std::string_view name(Library library) {
  return library == Library::plait ? "plait" : "vendor";
}

/// How far a predicted time can be trusted: see docs/accuracy.md.
struct Confidence {
  /// Why no measurement on hardware covers this prediction. It is empty if one does.
  std::string extrapolates;
  /// The range in which a measurement is expected to lie.
  Seconds low = 0;
  Seconds high = 0;
};

struct Prediction {
  /// The algorithm that ran.
  std::string algorithm;
  Engine engine = Engine::host;
  int ranks = 0;
  /// The whole buffer, as hccl_test counts it.
  Bytes bytes = 0;
  /// From the call on idle ranks until the last finishes.
  Seconds time = 0;
  /// No algorithm can be faster, given the bandwidth of the links and the memories.
  Seconds bound = 0;
  /// Bytes over time, and that scaled by the factor of nccl-tests. Both are 0 if no time passed.
  BytesPerSecond algorithm_bandwidth = 0;
  BytesPerSecond bus_bandwidth = 0;
  /// The link that was busy for longest.
  std::string bottleneck;
  /// The job was too large for Settings::effort, or so many transfers started and ended at
  /// different times that their rates were estimated. It is never set with `exact`, nor by
  /// `simgrid`.
  bool approximate = false;
  /// Only `predict` fills this in; `Simulation::run` does not.
  Confidence confidence{};
  /// The vendor's for `stock`, and for a call that `deployed` forwards.
  Library library = Library::plait;
};

/// Needs no memory for the data. Throws InputError for a bad request, Unsupported if the algorithm
/// cannot serve it, and JobFailure if a fault stops it. Threads may call it at once.
Prediction predict(const Topology& topology, const Collective& collective,
                   const Settings& settings = {});

}  // namespace plait
