#include "backend_sim/simulation.hpp"

#include <utility>

#include "backend_sim/simulation_state.hpp"

namespace plait::sim {

Prepared prepare(const Job& job) {
  return std::make_shared<const SimulatedRanks>(every_rank(job, false));
}

Simulation::Simulation(Cluster cluster, MachineOptions options)
    : state_(std::make_unique<SimulationState>(std::move(cluster), std::move(options))) {}

Simulation::~Simulation() = default;

void Simulation::start(Job job, std::function<void()> done) {
  check_job(job);
  const bool keep_operands =
      !job.buffers.empty() || job.on_task || state_->machine().checker() != nullptr;
  auto simulated = std::make_shared<const SimulatedRanks>(every_rank(job, keep_operands));
  state_->start(std::move(job), std::move(simulated), std::move(done));
}

void Simulation::start(Job job, Prepared prepared, std::function<void()> done) {
  check_job(job);
  state_->start(std::move(job), std::move(prepared), std::move(done));
}

void Simulation::after(Seconds delay, std::function<void()> call) {
  state_->machine().at(now() + delay, std::move(call));
}

void Simulation::run(const std::function<void()>& after_instant) {
  state_->run([&] {
    if (after_instant) after_instant();
    return false;
  });
}

Seconds Simulation::now() const { return state_->machine().now(); }

double Simulation::fraction_done() const { return state_->fraction_done(); }

Outcome Simulation::outcome() const { return state_->outcome(); }

}  // namespace plait::sim
