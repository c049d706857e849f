// Simulates the calls of a set of measurements, for any values of the hardware parameters.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "calibrate/least_squares.hpp"
#include "calibrate/measurements.hpp"
#include "service/plan.hpp"

namespace plait::calibrate {

/// Each row runs `stock` on the first NPUs of the cluster's first servers.
class MeasurementSimulator {
 public:
  /// Throws InputError for a row that the cluster cannot run.
  MeasurementSimulator(Cluster cluster, std::span<const Measurement> rows);

  const Product& product() const { return cluster_.product(); }
  const Vector& measured() const { return measured_; }
  /// The simulated time of each row. Rows of the same call share one simulation.
  Vector times(const Product& product) const;
  /// A quicker approximation, for a `product` that differs a little, and only in `parameter`, from
  /// the one that gave the times `before`. A call that fills the HCCL buffer many times is not
  /// simulated, but scaled as a shorter one is.
  Vector times(const Product& product, std::string_view parameter, Vector before) const;

  /// Sets the validated range to that of the rows.
  void set_validated_range(Product& product) const;

 private:
  struct Run {
    Plan plan;
    int servers;
    std::vector<std::size_t> rows{};
    /// The run that is simulated in its place when one parameter is varied; often itself.
    std::size_t proxy = 0;
  };

  Cluster cluster_;
  std::vector<Run> runs_;
  Vector measured_;
};

}  // namespace plait::calibrate
