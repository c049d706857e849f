// Finds a call's buffers in the windows that HcclCommSymWinRegister has made.
#pragma once

#include <optional>

#include "cann_abi/operators/arguments.hpp"

namespace plait::npu {

/// Where a buffer lies in symmetric memory. Every rank has its own at the same place.
struct WindowPlace {
  HcclCommSymWindow window = nullptr;
  std::size_t offset = 0;
};

/// Whether this NPU and this CANN let a kernel reach the other ranks' windows.
bool kernels_reach_windows();

/// The place of the call's output, if its operator can use symmetric memory and both of its buffers
/// lie in windows. The vendor's operators apply the same rule, and also trust all ranks to agree.
std::optional<WindowPlace> symmetric_output(const PlaitCall& call, int ranks);

}  // namespace plait::npu
