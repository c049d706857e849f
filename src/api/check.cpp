#include "api/check.hpp"

#include "api/memory.hpp"
#include "core/verify/reference.hpp"

namespace plait {

Checked simulate_and_check(const Plan& plan, RunOptions options) {
  const int ranks = plan.calls.ranks();
  std::vector<verify::Reference> references;
  std::vector<GroupMemory> memories;
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    const auto& reference = references.emplace_back(plan.collective, ranks, group);
    const auto& memory = memories.emplace_back(plan.calls, Placement::out_of_place);
    for (Rank rank = 0; rank < ranks; ++rank) {
      reference.fill(rank, memory.input(rank), memory.output(rank));
    }
    options.buffers.push_back(memory.buffers());
  }
  Checked checked{simulate(plan, options)};
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    for (Rank rank = 0; rank < ranks && !checked.mismatch; ++rank) {
      checked.mismatch = references[group].mismatch(rank, memories[group].output(rank));
    }
  }
  return checked;
}

Cost cost_of_check(const Plan& plan) {
  // Filling and comparing, on one core.
  constexpr BytesPerSecond rate = 0.5e9;
  double memory = 0;
  for (Rank rank = 0; rank < plan.calls.ranks(); ++rank) {
    const BufferSizes sizes = buffer_sizes(plan.calls(rank), rank);
    memory += static_cast<double>((sizes.input + sizes.output) * plan.groups.size());
  }
  const Cost moving = cost_of(plan, true);
  return {moving.processor + memory / rate, moving.memory + memory};
}

}  // namespace plait
