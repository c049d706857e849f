// Hands a problem straight to the solver of SimGrid 3.32, which exports it but installs no header.
// That spares a communication object and a route lookup for each flow; docs/performance.md has the
// gain. The reference simulator does not use this.
#include "backend_sim/simgrid/solver_paths.hpp"

#if PLAIT_SIMGRID_IS_3_32

#include <simgrid/kernel/resource/Model.hpp>
#include <string_view>
#include <vector>

extern "C" XBT_PUBLIC double sg_maxmin_precision;

/// The members that we call. We hold only pointers to it, and none of them is virtual, so this
/// declaration need not match its layout.
class XBT_PUBLIC simgrid::kernel::lmm::System {
 public:
  static System* build(std::string_view solver_name, bool selective_update);
  Constraint* constraint_new(resource::Resource* id, double bound);
  void update_constraint_bound(Constraint* constraint, double bound);
  Variable* variable_new(resource::Action* id, double penalty, double bound, size_t constraints);
  void variable_free_all();
  void expand(Constraint* constraint, Variable* variable, double weight, bool force_creation);
  void solve();
};

namespace plait::sim {
namespace {

namespace lmm = simgrid::kernel::lmm;

/// Action is the one installed class that can read a solver variable's value.
class RateReader : public simgrid::kernel::resource::Action {
 public:
  explicit RateReader(simgrid::kernel::resource::Model& model) : Action(&model, 0, false) {}

  double read(lmm::Variable* variable) {
    set_variable(variable);
    return get_rate();
  }
  void update_remains_lazy(double /*now*/) override {}
};

class DirectSolver {
 public:
  DirectSolver() { sg_maxmin_precision = solver_precision; }

  void solve(const SharingProblem& problem, std::span<double> rates) {
    for (std::size_t resource = 0; resource < problem.capacities.size(); ++resource) {
      if (resource == constraints_.size()) constraints_.push_back(system_->constraint_new({}, 1));
      system_->update_constraint_bound(constraints_[resource], problem.capacities[resource]);
    }
    variables_.clear();
    for (std::size_t flow = 0; flow < problem.flows.size(); ++flow) {
      const std::span<const Use> uses = problem.uses_of(flow);
      variables_.push_back(
          system_->variable_new(nullptr, 1, problem.flows[flow].limit, uses.size()));
      for (const auto [resource, weight] : uses) {
        system_->expand(constraints_[resource], variables_.back(), weight, false);
      }
    }
    system_->solve();
    for (std::size_t flow = 0; flow < rates.size(); ++flow) {
      rates[flow] = reader_.read(variables_[flow]);
    }
    system_->variable_free_all();
  }

 private:
  lmm::System* system_ = lmm::System::build("maxmin", false);
  simgrid::kernel::resource::Model model_{"plait"};
  RateReader reader_{model_};
  std::vector<lmm::Constraint*> constraints_;
  std::vector<lmm::Variable*> variables_;
};

}  // namespace

void solve_directly(const SharingProblem& problem, std::span<double> rates) {
  // Never destroyed: other threads may still simulate while the process exits.
  static auto* const solver = new DirectSolver;
  solver->solve(problem, rates);
}

}  // namespace plait::sim

#endif
