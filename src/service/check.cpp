#include "service/check.hpp"

#include "core/verify/reference.hpp"
#include "service/memory.hpp"

namespace plait {

CheckedResult simulate_and_check(const Plan& plan, RunOptions options) {
  std::vector<verify::Reference> references;
  std::vector<GroupMemory> memories;
  for (const GroupPlan& group : plan.groups) {
    const int ranks = group.team.size();
    const auto& reference = references.emplace_back(group.collective, ranks, memories.size());
    const auto& memory = memories.emplace_back(group.calls, Placement::out_of_place);
    for (Rank rank = 0; rank < ranks; ++rank) {
      reference.fill(rank, memory.input(rank), memory.output(rank));
    }
    options.buffers.push_back(memory.buffers());
  }
  CheckedResult checked{simulate(plan, options)};
  for (std::size_t group = 0; group < plan.groups.size(); ++group) {
    for (Rank rank = 0; rank < plan.groups[group].team.size() && !checked.mismatch; ++rank) {
      checked.mismatch = references[group].mismatch(rank, memories[group].output(rank));
    }
  }
  return checked;
}

HostUsage host_usage_of_check(const Plan& plan) {
  // How fast one core fills the inputs and compares the outputs.
  constexpr BytesPerSecond rate = 0.5e9;
  double memory = 0;
  for (const GroupPlan& group : plan.groups) {
    for (Rank rank = 0; rank < group.team.size(); ++rank) {
      const BufferSizes sizes = buffer_sizes(group.calls(rank), rank);
      memory += static_cast<double>(sizes.input + sizes.output);
    }
  }
  const HostUsage moving = host_usage_of(plan, sim::Extent::with_data);
  return {moving.processor + memory / rate, moving.memory + memory};
}

}  // namespace plait
