// The reference simulator's network, in which SimGrid's engine owns the links and the clock.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend_sim/network/flow_network.hpp"
#include "backend_sim/network/pool.hpp"
#include "backend_sim/simgrid/engine_process.hpp"

namespace plait::sim {

/// It computes no rate and predicts no end. It passes starts and stops on to SimGrid, and learns
/// from SimGrid how far the clock has moved and which flows have ended.
class SimGridNetwork final : public FlowNetwork {
 public:
  /// Throws Error if SimGrid cannot be started.
  explicit SimGridNetwork(std::size_t most_resources);

  int add_resource(BytesPerSecond capacity) override;
  FlowId start(std::span<const Use> uses, BytesPerSecond limit, double bytes,
               std::uint32_t owner) override;
  void stop(FlowId id) override;
  double withdraw(FlowId id, Seconds now) override;
  Shared share(Seconds now) override;
  Advanced advance(Seconds until) override;
  void set_clock(Seconds time) override;

  void watch(LoadWatcher watcher) override;
  std::vector<Seconds> busy_times() const override;
  SharingEffort effort() const override { return {}; }

 private:
  enum class FlowState : std::uint8_t {
    unsent,   ///< The next request will start it.
    running,  ///< SimGrid has it.
    ended,    ///< SimGrid has ended it, which `advance` has told or will tell.
  };
  struct Flow {
    FlowState state = FlowState::unsent;
    std::uint32_t owner = 0;
    std::vector<Use> uses;
    BytesPerSecond limit = 0;
    double bytes = 0;
  };

  void exchange(double until, bool wants_loads);
  void report_loads();

  std::size_t most_resources_;
  std::vector<double> capacities_;
  /// How many of them SimGrid has been told.
  std::size_t capacities_sent_ = 0;
  std::optional<EngineProcess> engine_;
  /// Our time at which SimGrid's clock was 0.
  Seconds origin_ = 0;
  Seconds now_ = 0;

  Pool<Flow> flows_;
  /// Since the last request.
  std::vector<FlowId> started_;
  std::vector<FlowId> cancelled_;
  /// Those that SimGrid has ended since the last `advance`.
  std::vector<FlowId> ended_;
  protocol::Reply reply_;

  /// Those started since the last `share`.
  std::vector<FlowId> unshared_;
  /// What the latest `share` and `advance` returned.
  std::vector<Prediction> predictions_;
  std::vector<std::uint32_t> ended_owners_;

  /// For each resource: the bytes of all its flows, and the load that was last reported.
  std::vector<double> carried_;
  std::vector<BytesPerSecond> loads_;
  LoadWatcher watcher_;
};

}  // namespace plait::sim
