// Plait's own operators on one communicator: it plans a call, and enqueues the plan.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "backend_npu/agreement.hpp"
#include "backend_npu/destroy_guard.hpp"
#include "backend_npu/plan_cache.hpp"
#include "backend_npu/settings.hpp"
#include "core/planner/deployment.hpp"

namespace plait::npu {

/// The communicator that the operators serve, and where its ranks are.
struct Membership {
  HcclComm comm = nullptr;
  Rank rank = 0;
  std::vector<Seat> seats;
  /// If the vendor's operators share our channels: the notifies that each is sure to have.
  std::optional<int> shared_channel_notifies{};
};

class Operators {
 public:
  /// Meets no peer. Throws Unsupported if they cannot serve this hardware, and another InputError
  /// for a bad setting or file.
  Operators(const Membership& membership, DestroyGuard& destroy_guard, Settings settings);

  const hccl::Caller& caller() const { return caller_; }
  Engine engine() const { return engine_; }
  /// What our choices depend on besides the settings and the arguments, for the ranks to compare.
  std::vector<Fact> facts();
  /// Why `auto` should leave every call to the vendor, if so. It may differ among the ranks.
  std::optional<std::string> reason_to_yield() const;
  /// Whether the vendor's library gets the calls that it would serve better.
  bool may_yield() const;
  /// Waits for the peers. Returns why a channel does not open, or an empty string.
  std::string open_first_channels();

  /// Returns false, with nothing enqueued, for a call that is the vendor's to serve.
  bool run(const PlaitCall& call);
  /// From now on, asks of each call whether its buffers are symmetric memory. It must be possible:
  /// see kernels_reach_windows.
  void look_for_windows() { has_windows_ = true; }
  /// Hands a call to the vendor's library, from the calling thread.
  HcclResult forward(const PlaitCall& call) const;
  /// Runs the call on the ring, whatever the settings are, so that ranks can compare settings that
  /// may differ. Only a dead part makes it follow the tuning table.
  void run_plainly(const PlaitCall& call);
  /// Whether the tuning table avoids a part that is down, which the vendor's library would use.
  bool goes_round_dead_parts() { return planner({}).goes_round_dead_parts(); }

 private:
  struct Decision {
    /// Empty for a call that goes to the vendor.
    std::optional<Algorithm> algorithm;
    std::string reason;
  };

  Numerics numerics(bool reducing) const;
  const Planner& planner(Numerics numerics);
  Decision decide(const Call& call, Numerics numerics);
  Plan make_plan(const PlaitCall& call, Numerics numerics);
  void execute(Plan& plan, PlaitCall call, Numerics numerics, DestroyGuard::Hold& held);

  DestroyGuard& destroy_guard_;
  Settings settings_;
  Cluster cluster_;
  hccl::Caller caller_;
  Engine engine_;
  /// Empty if the user has asked the vendor for a mode that Plait does not know.
  std::optional<ExpansionMode> vendor_mode_;
  PlannerOptions options_;
  std::vector<Fact> lasting_facts_;
  std::map<Numerics, Planner> planners_;
  std::optional<Decision> alltoallv_decision_;
  std::optional<Resources> resources_;
  std::optional<Dispatcher> dispatcher_;
  std::unique_ptr<Launcher> launcher_;
  PlanCache plans_;
  bool has_windows_ = false;
  /// Where the output of the current call lies, if that is symmetric memory.
  std::optional<WindowPlace> output_place_;
};

}  // namespace plait::npu
