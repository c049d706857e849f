// The runs of hccl_test that determine a topology's parameters, and their command lines.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/measurements.hpp"
#include "core/topology/cluster.hpp"

namespace plait::calibrate {

/// A sweep over sizes, on the first NPUs of the topology's first servers.
struct TestRun {
  Op op = Op::allreduce;
  int servers = 1;
  int ranks_per_server = 2;
  /// By default, the vendor's usual one.
  std::optional<Engine> engine{};

  int ranks() const { return servers * ranks_per_server; }
  /// One call of the sweep, with no time.
  Measurement row(Bytes bytes) const;
};

inline constexpr Bytes smallest_test_size = Bytes{8} << 10;
inline constexpr Bytes largest_test_size = Bytes{512} << 20;

/// From near to far, each run adds one kind of link to those before it, or loads all of them at
/// once. Empty for a topology of one NPU.
std::vector<TestRun> suggested_runs(const Cluster& cluster, std::optional<Engine> engine);

/// Whether hccl_test asks for the mode CCU_SCHED on this product, unless it is given another.
bool tests_default_to_ccu(const Product& product);

/// As "2 NPUs of one server".
std::string describe(const TestRun& run);
/// For MPICH's mpirun, in hccl_test's folder. Throws InputError if no expansion mode selects the
/// run's engine on the product.
std::string command_for(const TestRun& run, const Product& product);

}  // namespace plait::calibrate
