// Moves the parameters from a starting point to the nearest one that fits the rows best.
#pragma once

#include <string>
#include <vector>

#include "calibrate/measurement_simulator.hpp"

namespace plait::calibrate {

/// The least relative error that a measurement is assumed to have, however well the fit goes.
inline constexpr double least_noise = 0.02;

/// A bandwidth or a time that is neither 0 nor unlimited.
struct Unknown {
  std::string name;
  bool is_rate = false;
  /// The standard deviation of its slowdown before any row is seen.
  double prior = 0;
};

/// A *slowdown* is the logarithm of how much slower a parameter is than the topology says, and a
/// *point* has one for each unknown. A *share* is the part of a row's time that an unknown accounts
/// for. Fits of the same product have the same unknowns, in the same order.
class LocalFit {
 public:
  /// By default it starts from the topology's values. The simulator must outlive it.
  explicit LocalFit(const MeasurementSimulator& simulator, Vector point = {});

  /// The same point for some of the rows, with no unknown held. `subset` must simulate just those.
  LocalFit on_subset(const MeasurementSimulator& subset, const Rows& rows) const;

  const MeasurementSimulator& simulator() const { return *simulator_; }
  const std::vector<Unknown>& unknowns() const { return unknowns_; }
  const Vector& point() const { return point_; }
  Product product_at(const Vector& point) const;
  /// Simulates the rows at another point.
  void move_to(Vector point);

  bool is_free(std::size_t unknown) const { return is_free_[unknown]; }
  /// Leaves the unknown where it is from now on.
  void hold(std::size_t unknown) { is_free_[unknown] = false; }
  /// Errors up to `tolerance` count in full at first, or else the rows that a bad guess misses by
  /// far would pass for outliers.
  void converge(double tolerance);

  const Vector& times() const { return times_; }
  /// For each row, the logarithm of its simulated time over its measured one.
  Vector errors() const;
  /// The median size of those, or `least` if that is more.
  double noise(double least = least_noise) const;
  /// Cauchy's loss over the rows, under which errors beyond `scale` have little weight.
  double row_loss(double scale) const;
  /// The penalty for how far the parameters have moved.
  double prior_loss() const;
  double loss(double scale) const { return row_loss(scale) + prior_loss(); }

  /// For each unknown, its share in each row. It simulates, if the point has moved since last time.
  Columns shares();
  Columns shares_of(const std::vector<std::size_t>& unknowns);
  /// The most that any row's time would change, relatively, if the unknown had this slowdown.
  double effect(std::size_t unknown, double slowdown);
  /// The shares, each scaled by the error that its row may have.
  Columns jacobian();

 private:
  bool knows_shares(std::size_t unknown) const;
  Vector joint_share(const std::vector<std::size_t>& unknowns) const;
  void learn_shares(const std::vector<std::size_t>& unknowns);
  bool step(double scale);

  const MeasurementSimulator* simulator_;
  std::vector<Unknown> unknowns_;
  std::vector<bool> is_free_;
  Vector point_;
  Vector times_;
  /// For each unknown, as they were simulated, and the point at which they were.
  Columns raw_shares_;
  Columns learned_at_;
};

}  // namespace plait::calibrate
