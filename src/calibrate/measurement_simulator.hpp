// Simulates the calls of a set of measurements, for any values of the hardware parameters.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "calibrate/least_squares.hpp"
#include "calibrate/measurements.hpp"
#include "service/plan.hpp"

namespace plait::calibrate {

/// What a row ran, as the validated range counts it.
struct TimedCall {
  Op op = Op::allreduce;
  /// The one that ran, which need not be the one that was asked for.
  Engine engine = Engine::host;
  int ranks = 0;
  int servers = 0;
  int pods = 0;
  Bytes bytes = 0;
  int iterations = 1;
};

/// Indices of rows.
using Rows = std::vector<std::size_t>;

/// At most `most` of the values, evenly spaced, with the first and the last. `most` is at least 2.
template <class Value>
std::vector<Value> evenly_spaced(const std::vector<Value>& values, std::size_t most) {
  if (values.size() <= most) return values;
  std::vector<Value> chosen(most);
  for (std::size_t at = 0; at < most; ++at)
    chosen[at] = values[at * (values.size() - 1) / (most - 1)];
  return chosen;
}

/// Each row runs `stock`, as `plan_for` places it.
class MeasurementSimulator {
 public:
  /// Throws InputError for a row that the cluster cannot run.
  MeasurementSimulator(Cluster cluster, std::span<const Measurement> rows);

  /// The same for some of the rows, in the order given.
  MeasurementSimulator subset(const Rows& rows) const;
  /// About two dozen rows that are quick to simulate, and span the sizes of each engine and each
  /// placement of ranks.
  Rows sample() const;

  const Cluster& cluster() const { return cluster_; }
  const TimedCall& call(std::size_t row) const { return calls_[row]; }
  const Product& product() const { return cluster_.product(); }
  const Vector& measured() const { return measured_; }
  /// The simulated time of each row. Rows of the same call share one simulation.
  Vector times(const Product& product) const;
  /// A quicker approximation, for a `product` that differs a little, and only in `parameter`, from
  /// the one that gave the times `before`. A call that fills the HCCL buffer many times is not
  /// simulated, but scaled as a shorter one is. An empty name stands for any parameters.
  Vector times(const Product& product, std::string_view parameter, Vector before) const;

  /// False if the parameter can change no row's time.
  bool depends_on(std::string_view parameter) const;

  /// Sets the validated range to that of the rows.
  void set_validated_range(Product& product) const;

 private:
  struct Run {
    Plan plan;
    int servers;
    /// Runs that differ only in size have the same number.
    std::size_t series;
    std::vector<std::size_t> rows{};
    /// The run that is simulated in its place when one parameter is varied; often itself.
    std::size_t proxy = 0;
  };

  explicit MeasurementSimulator(Cluster cluster) : cluster_(std::move(cluster)) {}
  void choose_proxies();

  Cluster cluster_;
  std::vector<Run> runs_;
  Vector measured_;
  std::vector<TimedCall> calls_;
};

}  // namespace plait::calibrate
