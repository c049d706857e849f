#pragma once

#include "core/fabric/exchange.hpp"

namespace plait {

/// A fabric that estimates time from one rank's tasks. Tasks do not show what peers send to this
/// rank, nor how long it idles, so a LaneScope tells it.
class TimingFabric : public Fabric {
 public:
  /// Reports that a peer accesses this rank's scratch, starting when the lane starts its own
  /// transfers.
  virtual void visited(Lane lane, const Exchange::Partner& partner) = 0;
  /// Runs `work`, and charges the lane for it `times` over.
  virtual void multiply(Lane lane, double times, const std::function<void()>& work) = 0;
  /// Whether it has timed so many tasks that, to save effort, a full pipeline should run one tick
  /// and multiply it.
  virtual bool prefers_samples() const = 0;
};

}  // namespace plait
