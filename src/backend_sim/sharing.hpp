// Flows in progress, each at its max-min share of the resources that it crosses.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend_sim/pool.hpp"
#include "backend_sim/solver.hpp"
#include "plait/types.hpp"

namespace plait::sim {

using FlowId = std::uint32_t;

/// SimGrid solves only the flows that a change can reach through *binding* resources. A resource
/// becomes binding when it is overloaded, and stops when it has room again. Rates that are max-min
/// for the binding resources and fit all others are max-min for all, so this loses nothing.
class Sharing {
 public:
  /// A flow whose rate has changed, and how long it now has to go.
  struct Change {
    std::uint32_t owner = 0;
    Seconds left = 0;
  };

  /// With `exact`, every resource is always binding.
  Sharing(std::span<const double> capacities, bool exact);

  /// The flow gets its rate in the next `share`. It has a finite limit, or at least one use.
  FlowId start(std::span<const Use> uses, BytesPerSecond limit, double bytes, std::uint32_t owner);
  void stop(FlowId id);
  /// Settles the rates after all that started and stopped at this instant.
  std::span<const Change> share(Seconds now);

  /// Has `share` report each resource whose load it finds changed.
  void watch(std::function<void(int resource, BytesPerSecond load)> watcher);
  /// How long the bytes of all flows so far take at the resource's capacity.
  Seconds busy_time(int resource) const;

 private:
  struct Claim {
    std::int32_t resource = 0;
    float weight = 1;
    /// Where the resource lists it.
    std::uint32_t place = 0;
  };
  struct Flow {
    std::vector<Claim> claims;
    BytesPerSecond limit = 0;
    BytesPerSecond rate = 0;
    /// From `since` on, `remaining` bytes have been going at `settled_rate`.
    BytesPerSecond settled_rate = 0;
    double remaining = 0;
    Seconds since = 0;
    std::uint64_t visit = 0;
    std::uint32_t owner = nobody;
  };
  struct Member {
    FlowId flow = 0;
    std::uint32_t claim = 0;
  };
  struct Resource {
    BytesPerSecond capacity = 0;
    BytesPerSecond load = 0;
    double carried = 0;
    std::vector<Member> members;
    std::uint64_t visit = 0;
    /// Its number in the problem being posed.
    std::int32_t posed_as = 0;
    bool binding = false;
  };

  void set_rate(Flow& flow, BytesPerSecond rate);
  void bind_most_overloaded(const Flow& flow);
  void pose_group(int first_resource);
  void solve_group();
  void report_loads();

  bool exact_;
  std::vector<Resource> resources_;
  Pool<Flow> flows_;
  std::uint64_t round_ = 0;

  /// Binding resources whose flows must be solved again, and those that have been.
  std::vector<int> unsettled_;
  std::vector<int> solved_;
  /// Flows whose rate may have changed at this instant.
  std::vector<FlowId> touched_;
  std::vector<Change> changes_;

  std::vector<FlowId> group_;
  SharingProblem problem_;
  std::vector<double> rates_;

  std::function<void(int, BytesPerSecond)> watcher_;
  std::vector<int> reloaded_;
};

}  // namespace plait::sim
