// What the executor needs of a network: it carries flows, and it moves the clock.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend_sim/network/sharing_effort.hpp"
#include "backend_sim/network/solver.hpp"
#include "core/topology/cluster.hpp"
#include "plait/types.hpp"

namespace plait::sim {

using FlowId = std::uint32_t;

/// A *resource* is a wire or a device's memory, with a capacity in bytes per second. A *flow* is
/// the data of one transfer on its way through some resources, which it shares with other flows.
///
/// At each instant the caller starts and stops flows, calls `share`, and then calls `advance`.
/// A network tells of a flow's end in one of two ways: `share` predicts it, or `advance` stops at
/// it. Either way, the caller then calls `stop`.
class FlowNetwork {
 public:
  /// How long a flow still takes if its rate does not change again, or `never` if the network does
  /// not predict that. It replaces any earlier prediction for the flow.
  struct Prediction {
    std::uint32_t owner = 0;
    Seconds left = 0;
  };
  /// The spans in these two are valid until the next `share` or `advance`.
  struct Shared {
    /// There is one for each new flow, and for each flow whose predicted end has moved.
    std::span<const Prediction> predictions;
    /// When `share` must be called again, even if no flow starts or stops.
    Seconds deadline = never;
  };
  struct Advanced {
    /// The new time, or `never` if nothing will ever happen.
    Seconds now = never;
    /// The owners of the flows that have ended at that time without a prediction.
    std::span<const std::uint32_t> ended{};
  };
  using LoadWatcher = std::function<void(int resource, BytesPerSecond load)>;

  virtual ~FlowNetwork() = default;

  /// Resources are numbered from 0, in the order in which they are added.
  virtual int add_resource(BytesPerSecond capacity) = 0;
  /// `limit` caps the flow's rate. It must be finite if there are no uses. `owner` is any number by
  /// which the caller wants to hear of the flow.
  virtual FlowId start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
                       std::uint32_t owner) = 0;
  /// Removes a flow, whether or not it has ended.
  virtual void stop(FlowId id) = 0;
  /// Stops a flow that was started at an earlier instant, and returns the bytes that it had left.
  virtual double withdraw(FlowId id, Seconds now) = 0;
  /// Shares bandwidth again, after all the starts and stops of this instant.
  virtual Shared share(Seconds now) = 0;
  /// Moves the clock to `until`, which is the caller's next event or `never`, or to the end of a
  /// flow if that comes first.
  virtual Advanced advance(Seconds until) = 0;
  /// Sets the clock to any time. There must be no flows.
  virtual void set_clock(Seconds time) = 0;

  /// Has `share` report each resource whose load has changed.
  virtual void watch(LoadWatcher watcher) = 0;
  /// For each resource, how long the bytes of all flows so far would take at its full capacity.
  virtual std::vector<Seconds> busy_times() const = 0;
  virtual SharingEffort effort() const = 0;
};

}  // namespace plait::sim
