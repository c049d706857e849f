// What the simulator says about a set of measurements, for any figures of the product.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "calibrate/least_squares.hpp"
#include "calibrate/measurements.hpp"
#include "service/plan.hpp"

namespace plait::calibrate {

/// Each row runs `stock` on the first NPUs of the cluster's first servers.
class Model {
 public:
  /// Throws InputError for a row that the cluster cannot run.
  Model(Cluster cluster, std::span<const Measurement> rows);

  const Product& product() const { return cluster_.product(); }
  const Vector& measured() const { return measured_; }
  /// For each row. Rows of the same call share one simulation.
  Vector times(const Product& product) const;
  /// Nearly the same, where `product` differs a little in one figure from the one that gave
  /// `before`. Calls that fill the HCCL buffer many times change as a shorter one does.
  Vector times(const Product& product, std::string_view figure, Vector before) const;

  /// Sets the validated range to that of the rows.
  void validate(Product& product) const;

 private:
  struct Run {
    Plan plan;
    int servers;
    std::vector<std::size_t> rows{};
    /// The run that is simulated in its place when a figure is probed.
    std::size_t stand_in = 0;
  };

  Cluster cluster_;
  std::vector<Run> runs_;
  Vector measured_;
};

}  // namespace plait::calibrate
