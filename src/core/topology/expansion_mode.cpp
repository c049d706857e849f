#include "core/topology/expansion_mode.hpp"

#include <string>

namespace plait {

std::string_view name(ExpansionMode mode) {
  switch (mode) {
    case ExpansionMode::unset: break;
    case ExpansionMode::host: return "HOST";
    case ExpansionMode::host_ts: return "HOST_TS";
    case ExpansionMode::aicpu: return "AI_CPU";
    case ExpansionMode::aiv: return "AIV";
    case ExpansionMode::aiv_only: return "AIV_ONLY";
    case ExpansionMode::ccu: return "CCU";
  }
  return "the default";
}

std::optional<ExpansionMode> expansion_mode_named(std::string_view value, Chip chip) {
  if (value.empty()) return ExpansionMode::unset;
  if (value == "AIV") return chip == Chip::ascend910 ? ExpansionMode::unset : ExpansionMode::aiv;
  if (value == "AI_CPU" || value == "AICPU_CacheDisable") {
    return chip == Chip::ascend910 ? ExpansionMode::unset : ExpansionMode::aicpu;
  }
  if (chip == Chip::ascend950) {
    if (value == "AICPU_TS") return ExpansionMode::aicpu;
    if (value == "CCU_MS" || value == "CCU_SCHED") return ExpansionMode::ccu;
    return std::nullopt;
  }
  if (value == "HOST") return ExpansionMode::host;
  if (value == "HOST_TS") return chip == Chip::a2 ? ExpansionMode::host_ts : ExpansionMode::unset;
  return std::nullopt;
}

ExpansionMode expansion_mode_numbered(std::uint32_t value, Chip chip) {
  if (chip == Chip::ascend910) return ExpansionMode::unset;
  switch (value) {
    case 1: return chip == Chip::ascend950 ? ExpansionMode::unset : ExpansionMode::host;
    case 2: return ExpansionMode::aicpu;
    case 3: return ExpansionMode::aiv;
    case 4: return ExpansionMode::aiv_only;
    case 5:
    case 6: return chip == Chip::ascend950 ? ExpansionMode::ccu : ExpansionMode::unset;
    default: return ExpansionMode::unset;
  }
}

bool enables_retry(std::string_view value, Chip chip) {
  std::string levels(value);
  std::erase(levels, ' ');
  const auto has = [&](const char* level) { return levels.find(level) != std::string::npos; };
  return chip == Chip::a3 && (has("L1:1") || has("L2:1"));
}

Engine vendor_engine_for(const Product& product, ExpansionMode mode, Op op) {
  const bool is_a2 = product.chip == Chip::a2;
  const bool is_a3 = product.chip == Chip::a3;
  if (!is_a2 && !is_a3) return product.vendor_engine;
  switch (mode) {
    case ExpansionMode::unset:
    case ExpansionMode::ccu: break;
    // Only A2's host launches batches.
    case ExpansionMode::host: return is_a2 ? Engine::host : Engine::host_ts;
    case ExpansionMode::host_ts: return Engine::host_ts;
    case ExpansionMode::aicpu: {
      const bool has_kernel = is_a3 || op == Op::allgather || op == Op::alltoall ||
                              op == Op::alltoallv || op == Op::alltoallvc;
      return has_kernel ? Engine::aicpu : Engine::host;
    }
    case ExpansionMode::aiv:
    case ExpansionMode::aiv_only: return Engine::aiv;
  }
  return product.vendor_engine;
}

}  // namespace plait
