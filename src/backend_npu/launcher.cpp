#include "backend_npu/launcher.hpp"

#include <fmt/core.h>

#include <utility>

namespace plait::npu {

// A new engine does not compile until it has a case here.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
std::unique_ptr<Launcher> make_launcher(LaunchTarget target) {
  switch (target.engine) {
    case Engine::host:
    case Engine::host_ts: return make_host_launcher(std::move(target));
    case Engine::aicpu: return make_aicpu_launcher(std::move(target));
    case Engine::aiv: break;
  }
  throw Unsupported(fmt::format("Plait cannot run on '{}'", name(target.engine)));
}
#pragma GCC diagnostic pop

}  // namespace plait::npu
