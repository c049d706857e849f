#include "backend_npu/symmetric_memory.hpp"

#include <hccl/hccl_comm.h>

#include "backend_npu/toolkit.hpp"
#include "core/fabric/call.hpp"

namespace plait::npu {
namespace {

std::optional<WindowPlace> place_in_window(HcclComm comm, const void* buffer, Bytes bytes) {
  WindowPlace place;
  const HcclResult result =
      HcclCommSymWinGet(comm, const_cast<void*>(buffer), bytes, &place.window, &place.offset);
  if (result != HCCL_SUCCESS || place.window == nullptr) return std::nullopt;
  return place;
}

}  // namespace

bool kernels_reach_windows() {
  return traits_of(Toolkit::get().chip()).primitives.maps_symmetric_memory &&
         hcomm_symbol("HcclCommSymWinGet") != nullptr &&
         hcomm_symbol("HcclSymWinGetPeerPointer") != nullptr;
}

std::optional<WindowPlace> symmetric_output(const PlaitCall& call, int ranks) {
  if (!uses_symmetric_memory(hccl::op_of(call))) return std::nullopt;
  const BufferSizes sizes = buffer_sizes(hccl::to_call(call, ranks, 0), 0);
  if (!place_in_window(call.comm, call.send, sizes.input)) return std::nullopt;
  return place_in_window(call.comm, call.recv, sizes.output);
}

}  // namespace plait::npu
