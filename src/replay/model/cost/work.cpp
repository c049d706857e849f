#include "replay/model/cost/work.hpp"

#include <algorithm>

namespace plait::replay::model {

StageGroups::StageGroups(const Training& training) {
  const Layout& layout = training.layout;
  const bool has_experts = training.architecture.experts.count > 0;
  const int split = has_experts ? layout.expert_tensor : layout.tensor;
  const int all_experts = split * layout.expert;
  const bool is_hybrid = layout.ulysses > 1 && layout.ring() > 1;

  tensor = {"tensor", Parallelism::tensor, 1, layout.tensor};
  ulysses = {"context", Parallelism::context, layout.tensor, layout.ulysses};
  ring = {is_hybrid ? "context_ring" : "context", Parallelism::context,
          layout.tensor * layout.ulysses, layout.ring()};
  data = {"data", Parallelism::data, layout.tensor, layout.context * layout.data};
  expert_tensor = {split == layout.tensor ? "tensor" : "tensor_experts", Parallelism::tensor, 1,
                   split};
  expert = training.routing.dispatcher == Dispatcher::allgather
               ? GroupShape{"expert", Parallelism::expert, 1, all_experts}
               : GroupShape{"expert", Parallelism::expert, split, layout.expert};
  expert_data = {all_experts == layout.tensor ? "data" : "data_experts", Parallelism::data,
                 all_experts, layout.stage_ranks() / all_experts};
}

void Work::add(const GroupCall& call, Seconds beside, int count) {
  if (call.group.size == 1 || call.elements == 0) {
    compute += beside * count;
    return;
  }
  const auto same = std::ranges::find_if(calls, [&](const RepeatedCall& known) {
    return known.beside == beside && known.call == call;
  });
  if (same != calls.end()) {
    same->count += count;
  } else if (count > 0) {
    calls.push_back({call, beside, count});
  }
}

void Work::hide(Parallelism kind, Seconds time) {
  int count = 0;
  for (const RepeatedCall& repeated : calls) {
    if (repeated.call.group.kind == kind) count += repeated.count;
  }
  if (count == 0) return;
  time = std::min(time, compute);
  compute -= time;
  for (RepeatedCall& repeated : calls) {
    if (repeated.call.group.kind == kind) repeated.beside += time / count;
  }
}

Seconds Work::all_compute() const {
  Seconds sum = compute;
  for (const RepeatedCall& repeated : calls) sum += repeated.beside * repeated.count;
  return sum;
}

Work& Work::operator+=(const Work& other) {
  compute += other.compute;
  operators += other.operators;
  for (const auto& [call, beside, count] : other.calls) add(call, beside, count);
  return *this;
}

Weights& Weights::operator+=(const Weights& other) {
  dense += other.dense;
  expert += other.expert;
  return *this;
}

Block& Block::operator+=(const Block& other) {
  forward += other.forward;
  backward += other.backward;
  weights += other.weights;
  saved += other.saved;
  workspace = std::max(workspace, other.workspace);
  return *this;
}

}  // namespace plait::replay::model
