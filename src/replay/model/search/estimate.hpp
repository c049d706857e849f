// A step's time in closed form. It only ranks layouts, so that few of them need simulating.
#pragma once

#include <span>

#include "core/topology/cluster.hpp"
#include "replay/model/cost/stages.hpp"

namespace plait::replay::model {

class Estimator {
 public:
  explicit Estimator(Cluster cluster) : cluster_(std::move(cluster)) {}

  Seconds step_time(const Training& training, std::span<const Stage> stages) const;

 private:
  /// What a rank achieves to another while all ranks send likewise.
  BytesPerSecond rate(Rank from, Rank to) const;
  Seconds time_of(const GroupCall& call) const;
  Seconds time_of(const Work& work) const;

  Cluster cluster_;
};

}  // namespace plait::replay::model
