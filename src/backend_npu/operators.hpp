// Plait's own operators on one communicator: it plans a call, and enqueues the plan.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "backend_npu/agreement.hpp"
#include "backend_npu/plan_cache.hpp"
#include "backend_npu/settings.hpp"
#include "core/planner/planner.hpp"

namespace plait::npu {

class Operators {
 public:
  /// Meets no peer. Throws Unsupported if they cannot serve this hardware, and another InputError
  /// for a bad setting or file.
  Operators(HcclComm comm, Rank rank, int ranks, Settings settings);

  const hccl::Caller& caller() const { return caller_; }
  Engine engine() const { return engine_; }
  /// Whatever our choices rest on besides the settings and the arguments.
  const std::vector<Fact>& facts() const { return facts_; }

  /// Returns false, with nothing enqueued, for a call that is the vendor's to serve.
  bool run(const PlaitCall& call);
  /// On an algorithm that no setting affects.
  void run_plainly(const PlaitCall& call);

 private:
  Determinism determinism() const;
  const Planner& planner(Determinism determinism);
  Choice choose(const Call& call, Determinism determinism);
  Plan make_plan(const PlaitCall& call, Determinism determinism);
  void execute(Plan& plan, PlaitCall call);

  Settings settings_;
  Cluster cluster_;
  hccl::Caller caller_;
  Engine engine_;
  bool roce_reduces_;
  PlannerOptions options_;
  std::vector<Fact> facts_;
  std::array<std::optional<Planner>, 3> planners_;
  std::optional<Choice> alltoallv_choice_;
  std::optional<Resources> resources_;
  std::unique_ptr<Launcher> launcher_;
  PlanCache plans_;
};

}  // namespace plait::npu
