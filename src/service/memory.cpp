#include "service/memory.hpp"

#include <fmt/core.h>

#include "plait/error.hpp"

namespace plait {

GroupMemory::GroupMemory(const Calls& calls, Placement placement) : ranks_(calls.ranks()) {
  for (Rank rank = 0; rank < calls.ranks(); ++rank) {
    const Call call = calls(rank);
    const BufferSizes sizes = buffer_sizes(call, rank);
    std::optional layout = Overlay{0, sizes.input, sizes.input + sizes.output};
    // A broadcast has one buffer either way.
    if (placement == Placement::in_place && call.op != Op::broadcast) {
      layout = in_place_overlay(call, rank);
    }
    if (!layout) throw InputError(fmt::format("{} cannot run in place", name(call.op)));
    RankMemory& memory = ranks_[rank];
    memory.storage.resize(layout->size);
    memory.input = std::span(memory.storage).subspan(layout->input, sizes.input);
    memory.output = std::span(memory.storage).subspan(layout->output, sizes.output);
  }
}

GroupBuffers GroupMemory::buffers() const {
  GroupBuffers buffers;
  buffers.reserve(ranks_.size());
  for (const RankMemory& memory : ranks_) buffers.push_back({memory.input, memory.output});
  return buffers;
}

}  // namespace plait
