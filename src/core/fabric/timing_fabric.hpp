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
  /// For an algorithm that does not use the handshakes of a LaneScope: from now on, a peer's signal
  /// arrives when this rank's last signal reaches that peer.
  virtual void mirror_signals() = 0;
  /// Runs `work`, and charges the lane for it `times` over.
  virtual void multiply(Lane lane, double times, const std::function<void()>& work) = 0;
  /// Whether it has timed so many tasks that, to save effort, a full pipeline should run one tick
  /// and multiply it.
  virtual bool prefers_samples() const = 0;
};

}  // namespace plait
