// Simulates a training step on a cluster, faults included, and writes what Ascend's profiler would.
// It shares no code with the readers of profiles.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "core/topology/cluster.hpp"
#include "plait/predict.hpp"

namespace plait::diagnose {

/// Megatron's layout: tensor groups are neighbours, and pipeline stages lie furthest apart.
struct SimulatedJob {
  int tensor = 8;
  int data = 1;
  int pipeline = 1;
  int layers = 4;
  int microbatches = 2;
  /// Of each half of a layer, forward. Backward takes twice as long.
  Seconds compute = 2e-3;
  Bytes activations = Bytes{32} << 20;
  /// Of each of two buckets.
  Bytes gradients = Bytes{128} << 20;
  /// ReduceScatter and AllGather take the place of each AllReduce.
  bool is_sharded = false;
  /// The first bucket is reduced while the rank goes on computing.
  bool overlaps_gradients = false;
  Settings settings{.algorithm = "stock"};

  /// Standard deviations, relative: of each kernel, of each NPU's speed, and of each transfer.
  double kernel_noise = 0;
  double speed_noise = 0;
  double transfer_noise = 0;
  /// Each server's clock is off by up to this.
  Seconds clock_error = 0;
  std::uint32_t seed = 1;

  bool writes_kernels = true;
  bool writes_matrix = true;
  /// The ranks whose folders are written. By default, all.
  std::vector<Rank> profiled{};

  int ranks() const { return tensor * data * pipeline; }
};

/// Writes a folder for each rank into `folder`, and returns how long the step took.
Seconds write_simulated_profile(const SimulatedJob& job, const Cluster& cluster,
                                const std::filesystem::path& folder);

}  // namespace plait::diagnose
