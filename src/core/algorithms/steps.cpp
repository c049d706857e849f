#include "core/algorithms/steps.hpp"

namespace plait {

void add_moves(std::vector<Exchange>& exchanges, const Phase& phase, const Ranks& ranks,
               std::span<const GatherStep> steps, const Blocks& blocks, bool reduces) {
  exchanges.resize(steps.size(), phase.step());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const GatherStep& step = steps[reduces ? steps.size() - 1 - index : index];
    for (const auto [first, count] : reduces ? step.received : step.sent) {
      const Slice slice = span_of(blocks, first, count);
      exchanges[index].send(ranks[reduces ? step.from : step.to], slice, slice, reduces);
    }
    for (const auto [first, count] : reduces ? step.sent : step.received) {
      const Slice slice = span_of(blocks, first, count);
      exchanges[index].receive(ranks[reduces ? step.to : step.from], slice, reduces);
    }
  }
}

void run_steps(const Phase& phase, std::span<const Exchange> steps, bool reduces) {
  if (phase.policy.batch_step_handshakes) return phase.scope.exchange_in_steps(steps, !reduces);
  for (const Exchange& step : steps) phase.scope.exchange(step);
}

void Stepwise::reduce_scatter(const Phase& phase, const Blocks& blocks) const {
  phase.load(blocks.extent());
  run(phase, blocks, reducing);
  phase.store(blocks.at(phase.group.me));
}

void Stepwise::all_gather(const Phase& phase, const Blocks& blocks) const {
  phase.load(blocks.at(phase.group.me));
  run(phase, blocks, !reducing);
  phase.store(blocks.extent());
}

void Stepwise::run(const Phase& phase, const Blocks& blocks, bool reduces) const {
  const Group& group = phase.group;
  std::vector<Exchange> exchanges;
  add_moves(exchanges, phase, group.ranks, rule_(group.size(), group.me), blocks, reduces);
  run_steps(phase, exchanges, reduces);
}

}  // namespace plait
