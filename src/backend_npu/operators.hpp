// Plait's own operators on one communicator: it plans a call, and enqueues the plan.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "backend_npu/agreement.hpp"
#include "backend_npu/lifeline.hpp"
#include "backend_npu/plan_cache.hpp"
#include "backend_npu/settings.hpp"
#include "core/planner/planner.hpp"

namespace plait::npu {

class Operators {
 public:
  /// Meets no peer. Throws Unsupported if they cannot serve this hardware, and another InputError
  /// for a bad setting or file.
  Operators(HcclComm comm, Lifeline& lifeline, Rank rank, int ranks, Settings settings);

  const hccl::Caller& caller() const { return caller_; }
  Engine engine() const { return engine_; }
  /// Whatever our choices now rest on besides the settings and the arguments.
  std::vector<Fact> facts();

  /// Returns false, with nothing enqueued, for a call that is the vendor's to serve.
  bool run(const PlaitCall& call);
  /// On an algorithm that no setting affects.
  void run_plainly(const PlaitCall& call);

 private:
  Numerics numerics(bool reducing) const;
  const Planner& planner(Numerics numerics);
  Choice choose(const Call& call, Numerics numerics);
  Plan make_plan(const PlaitCall& call, Numerics numerics);
  void execute(Plan& plan, PlaitCall call, Numerics numerics, Lifeline::Hold& held);

  Lifeline& lifeline_;
  Settings settings_;
  Cluster cluster_;
  hccl::Caller caller_;
  Engine engine_;
  PlannerOptions options_;
  std::vector<Fact> lasting_facts_;
  std::map<Numerics, Planner> planners_;
  std::optional<Choice> alltoallv_choice_;
  std::optional<Resources> resources_;
  std::unique_ptr<Launcher> launcher_;
  PlanCache plans_;
};

}  // namespace plait::npu
