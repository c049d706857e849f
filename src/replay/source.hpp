// What the readers of all kinds of workload have in common. A reader is a function
//
//     Source read_KIND(const std::string& path, const SourceOptions& options);
//
// It throws InputError for input that it cannot use, and calls report_progress if it may take long.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/topology/cluster.hpp"
#include "replay/step.hpp"

namespace plait::replay {

struct SourceOptions {
  /// Missing only where a step is printed without a topology.
  std::optional<Cluster> cluster{};
  /// How many NPUs a workload takes that states no number: the cluster's, or its share of them. It
  /// is 0 without a cluster.
  int ranks = 0;
  /// The number of data-parallel replicas that the user asks for. A reader may ignore it: see
  /// `Source::is_generated`.
  std::optional<int> data{};
  /// Megatron flags and their values, word by word. They override those of the file.
  std::vector<std::string> flags{};
  /// Values for a script's variables. They override the script's own.
  std::map<std::string, std::string> variables{};
  /// Which step of a profile, by the profiler's number.
  std::optional<int> step{};
};

/// The peak use of the fullest NPU, in bytes.
struct MemoryUse {
  /// Such as "weights" or "activations", in the order in which they are shown.
  std::vector<std::pair<std::string, double>> parts{};
  /// What the NPU has for them, or 0 if that is not known.
  double capacity = 0;

  double total() const {
    double sum = 0;
    for (const auto& [name, bytes] : parts) sum += bytes;
    return sum;
  }
  bool fits() const { return capacity == 0 || total() <= capacity; }
};

struct ModelFigures {
  double parameters = 0;
  /// In one step, over all ranks.
  double tokens = 0;
  /// The floating-point operations that those tokens need, without recomputation.
  double flops = 0;
  /// Of one NPU, in operations a second, or 0 if that is not known.
  double peak_flops = 0;
  MemoryUse memory{};
};

/// What a source knows of its step, besides the actions.
struct Figures {
  std::optional<ModelFigures> model{};
  /// What the step took when it was profiled.
  std::optional<Seconds> measured{};
  /// Real compute is expected to take between these factors of the step's.
  double compute_low = 1;
  double compute_high = 1;
  /// Why compute is not validated, as in Confidence. Empty if it is, or if the user gave it.
  std::string extrapolates{};
  /// The algorithm and the HCCL_BUFFSIZE that the job has, unless the user asks for others.
  std::string algorithm{};
  std::optional<Bytes> buffer_size{};
  /// What was inferred or assumed, a sentence each. The front end shows them, as it does warnings.
  std::vector<std::string> notes{};
  std::vector<std::string> warnings{};
};

struct Source {
  Step step;
  Figures figures{};
  /// Whether the reader made the step for the options' `cluster`, `ranks` and `data`. It is then
  /// read again for each topology. Any other step is read once, and `with_replicas` scales it.
  bool is_generated = false;
};

}  // namespace plait::replay
