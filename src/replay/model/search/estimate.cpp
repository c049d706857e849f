#include "replay/model/search/estimate.hpp"

#include <algorithm>
#include <cmath>

namespace plait::replay::model {

BytesPerSecond Estimator::rate(Rank from, Rank to) const {
  const bool is_shared = cluster_.level(from, to) == Level::spine;
  return cluster_.link(from, to).bandwidth /
         (is_shared ? cluster_.product().network.oversubscription : 1);
}

/// The group of rank 0 stands for all. Its traffic within an island, and between islands, are taken
/// to run at once.
Seconds Estimator::time_of(const GroupCall& call) const {
  const auto& [name, kind, stride, size] = call.group;
  const Product& product = cluster_.product();
  const int island =
      product.npus_per_island > 0 ? product.npus_per_island : product.npus_per_server;
  const int near = std::clamp(island / stride, 1, size);
  const Rank last = stride * (size - 1);
  const Seconds start = product.device.costs(product.plait_engine).launch +
                        2 * cluster_.link(0, last).latency * std::log2(size);
  const double bytes = call.bytes() * call.skew;
  if (call.op == Op::sendrecv || call.op == Op::batch_sendrecv)
    return start + bytes / rate(0, last);

  // In a mesh, each peer has a link of its own.
  const Seconds to_peers =
      near == 1 ? 0 : (product.mesh ? 1 : near - 1) / rate(0, stride * (near - 1));
  const double far = static_cast<double>(size - near) / size;
  if (call.op == Op::alltoall || call.op == Op::alltoallv) {
    return start + bytes * std::max(to_peers / size, far / rate(0, last));
  }
  const Seconds to_others = near == size ? 0 : far / rate(0, stride * (size - near));
  return start + (call.op == Op::allreduce ? 2 : 1) * bytes / near * std::max(to_peers, to_others);
}

Seconds Estimator::time_of(const Work& work) const {
  Seconds time = work.compute;
  for (const auto& [call, beside, count] : work.calls)
    time += count * std::max(beside, time_of(call));
  return time;
}

Seconds Estimator::step_time(const Training& training, std::span<const Stage> stages) const {
  const Layout& layout = training.layout;
  const double chunks = layout.chunks_per_stage;
  const GroupShape neighbours{.stride = layout.stage_ranks(), .size = 2};
  const Seconds send = layout.pipeline == 1
                           ? 0
                           : time_of(GroupCall{neighbours, Op::sendrecv,
                                               boundary_elements(training), training.storage.type});
  const bool hides_sends = chunks > 1 && training.overlaps.pipeline;
  // A chunk's gradients have until the stage's other chunks are through their last microbatches.
  const double passes_to_hide_in = (1 + (chunks - 1) * layout.pipeline) / chunks;

  Seconds all = 0;
  Seconds slowest = 0;
  Seconds longest_update = 0;
  for (const Stage& stage : stages) {
    Seconds forward = 0;
    Seconds backward = 0;
    for (const Chunk& chunk : stage.chunks) {
      forward += time_of(chunk.total.forward);
      backward += time_of(chunk.total.backward);
    }
    const Seconds microbatch = forward + backward + (hides_sends ? 0 : 2 * chunks * send);
    all += microbatch;
    slowest = std::max(slowest, microbatch);

    const auto exposed = [&](const Work& calls, bool overlaps, Seconds pass) {
      const Seconds time = time_of(calls);
      const double blocks =
          chunks * static_cast<double>(std::max<std::size_t>(1, stage.chunks[0].blocks.size()));
      return overlaps ? std::max(time / blocks, time - passes_to_hide_in * pass) : time;
    };
    longest_update = std::max(
        longest_update, exposed(gradient_reduction(training, stage.weights),
                                training.overlaps.gradients, backward) +
                            exposed(parameter_gathering(training, stage.weights),
                                    training.overlaps.parameters, forward) +
                            optimizer_time(training, cluster_.product().compute, stage.weights));
  }
  const Seconds bubble = (all - slowest) / chunks + (hides_sends ? 2 * layout.pipeline * send : 0);
  return training.microbatches() * slowest + bubble + longest_update;
}

}  // namespace plait::replay::model
