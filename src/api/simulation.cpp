#include "plait/simulation.hpp"

#include <fmt/core.h>

#include "plait/error.hpp"
#include "service/memory.hpp"
#include "service/predictor.hpp"

namespace plait {

struct Simulation::State {
  State(Plan chosen, Placement placement)
      : plan(std::move(chosen)), memory(group().calls, placement) {}

  const GroupPlan& group() const { return plan.groups.front(); }

  void check_access(Rank rank, std::size_t element_size) const {
    if (rank < 0 || rank >= group().calls.ranks()) {
      throw InputError(fmt::format("rank {} is not in the group: its ranks are 0 to {}", rank,
                                   group().calls.ranks() - 1));
    }
    const DataType type = group().collective.type;
    if (element_size != 1 && element_size != size_of(type)) {
      throw InputError(fmt::format("elements of {} take {} bytes, not {}", name(type),
                                   size_of(type), element_size));
    }
  }

  Plan plan;
  GroupMemory memory;
};

Simulation::Simulation(const Topology& topology, const Collective& collective,
                       const Settings& settings, Placement placement)
    : state_(std::make_unique<State>(
          Predictor(topology.cluster(), settings).plan({collective}, settings.algorithm),
          placement)) {}

Simulation::Simulation(Simulation&&) noexcept = default;
Simulation& Simulation::operator=(Simulation&&) noexcept = default;
Simulation::~Simulation() = default;

int Simulation::ranks() const { return state_->group().calls.ranks(); }

std::span<std::byte> Simulation::input_bytes(Rank rank, std::size_t element_size) {
  state_->check_access(rank, element_size);
  const Collective& collective = state_->group().collective;
  const bool broadcasts = collective.op == Op::broadcast && rank == collective.root;
  return broadcasts ? state_->memory.output(rank) : state_->memory.input(rank);
}

std::span<std::byte> Simulation::output_bytes(Rank rank, std::size_t element_size) {
  state_->check_access(rank, element_size);
  return state_->memory.output(rank);
}

Prediction Simulation::run() {
  return simulate(state_->plan, {.buffers = {state_->memory.buffers()}}).last;
}

}  // namespace plait
