// Simulated devices: the one executor of device tasks, under SimFabric and the virtual CANN alike.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fabric/device_task.hpp"
#include "core/topology/cluster.hpp"

namespace plait::sim {

/// A queue that cannot go on.
struct Stall {
  QueueId queue{};
  /// The wait that it stands at.
  DeviceTask task;
  Seconds since = 0;
};

/// Not thread-safe. Its clock starts at 0.
class Machine {
 public:
  explicit Machine(Cluster cluster);
  ~Machine();

  /// With null `data`, tasks on the region take their time and move nothing.
  RegionId add_region(Rank device, Bytes size, std::byte* data);
  void remove_region(RegionId region);
  QueueId add_queue(Rank device);

  /// Appends a task, which pays the engine's device costs and starts no earlier than `issued`.
  void submit(QueueId queue, const DeviceTask& task, Engine engine, Seconds issued);
  /// Appends a call that takes no time: an event, a host function or the end of a collective. It
  /// may submit more.
  void submit(QueueId queue, std::function<void()> reached, Seconds issued);
  /// Stops a queue before its next task, or lets it go on.
  void hold(QueueId queue, bool held);
  /// Drops what a queue has not finished.
  void clear(QueueId queue);

  /// Advances the clock until `done`, which is asked after each instant, or until nothing can move.
  void run(const std::function<bool()>& done = {});
  Seconds now() const;

  bool idle(QueueId queue) const;
  std::vector<Stall> stalls() const;
  /// Why a queue has stopped for good, such as a dead link.
  std::optional<std::string> failure(QueueId queue) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace plait::sim
