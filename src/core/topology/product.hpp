// A kind of server, as a file under topologies/ describes it.
#pragma once

#include <array>
#include <limits>
#include <string>

#include "plait/link.hpp"

namespace plait {

inline constexpr BytesPerSecond unlimited_rate = std::numeric_limits<double>::infinity();

/// Which of the vendor's rules and default algorithms apply.
enum class Chip { ideal, ascend910, a2, a3, ascend950 };

/// What it costs to get tasks onto a device and through it.
struct EngineCosts {
  /// From a call until its first task can start. Calls issued back to back overlap this with the
  /// device's work on the one before.
  Seconds launch = 0;
  /// The issuing processor's time for each task, which overlaps the device's work.
  Seconds issue = 0;
  /// A lane's time to start a copy, reduction or transfer.
  Seconds task = 0;
  /// A lane's time to raise a signal.
  Seconds signal = 0;
};

struct DeviceModel {
  Bytes memory = 0;
  /// Shared by all traffic to and from the device's memory.
  BytesPerSecond hbm = unlimited_rate;
  /// What one local copy, or one local reduction, achieves.
  BytesPerSecond copy = unlimited_rate;
  BytesPerSecond reduce = unlimited_rate;
  std::array<EngineCosts, 4> engines{};

  const EngineCosts& costs(Engine engine) const { return engines[static_cast<int>(engine)]; }
};

struct Product {
  std::string name;
  Chip chip = Chip::ideal;
  /// What aclrtGetSocName returns.
  std::string soc_name;
  int npus_per_server = 1;
  int dies_per_card = 1;
  /// With the default HCCL buffer.
  Limits limits;
  DeviceModel device;
  Engine vendor_engine = Engine::host;
  Engine plait_engine = Engine::host_ts;
};

}  // namespace plait
