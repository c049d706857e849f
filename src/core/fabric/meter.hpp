#pragma once

#include "core/fabric/exchange.hpp"

namespace plait {

/// A fabric that estimates time from one rank's tasks. Tasks do not show what peers send to this
/// rank, nor how long it idles, so a Strand tells it.
class Meter : public Fabric {
 public:
  /// The lane has issued its accesses, and the partner is issuing its own.
  virtual void visited(Lane lane, const Exchange::Partner& partner) = 0;
  virtual Seconds clock(Lane lane) const = 0;
  /// The lane spends this long on work that is not shown.
  virtual void pass(Lane lane, Seconds time) = 0;
};

}  // namespace plait
