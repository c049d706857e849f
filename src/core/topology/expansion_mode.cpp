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
  const ChipTraits& traits = traits_of(chip);
  const bool ignored = traits.modes.ignores_device_modes;
  if (value.empty()) return ExpansionMode::unset;
  if (value == "AIV") return ignored ? ExpansionMode::unset : ExpansionMode::aiv;
  if (value == "AI_CPU" || value == "AICPU_CacheDisable") {
    return ignored ? ExpansionMode::unset : ExpansionMode::aicpu;
  }
  if (traits.modes.names == ModeNames::with_ccu) {
    if (value == "AICPU_TS") return ExpansionMode::aicpu;
    if (value == "CCU_MS" || value == "CCU_SCHED") return ExpansionMode::ccu;
    return std::nullopt;
  }
  if (value == "HOST") return ExpansionMode::host;
  if (value != "HOST_TS") return std::nullopt;
  // HOST_TS turns graphs off, so it changes nothing on a chip that has none.
  return traits.primitives.host_launches_graphs ? ExpansionMode::host_ts : ExpansionMode::unset;
}

std::string_view expansion_mode_names(Chip chip) {
  return traits_of(chip).modes.names == ModeNames::with_ccu
             ? "AICPU_TS, AI_CPU, AICPU_CacheDisable, AIV, CCU_MS or CCU_SCHED"
             : "HOST, HOST_TS, AI_CPU, AICPU_CacheDisable or AIV";
}

ExpansionMode expansion_mode_numbered(std::uint32_t value, Chip chip) {
  const ChipTraits::Modes& modes = traits_of(chip).modes;
  if (modes.ignores_device_modes) return ExpansionMode::unset;
  switch (value) {
    case 1: return modes.names == ModeNames::with_host ? ExpansionMode::host : ExpansionMode::unset;
    case 2: return ExpansionMode::aicpu;
    case 3: return ExpansionMode::aiv;
    case 4: return ExpansionMode::aiv_only;
    case 5:
    case 6: return modes.names == ModeNames::with_ccu ? ExpansionMode::ccu : ExpansionMode::unset;
    default: return ExpansionMode::unset;
  }
}

bool is_modelled(ExpansionMode mode, Chip chip) {
  const ChipTraits& traits = traits_of(chip);
  if (mode == ExpansionMode::ccu) return false;
  // Where the host moves no data, the AICPU is the default, so asking for it changes nothing.
  return mode == ExpansionMode::unset || traits.modes.are_modelled ||
         (!traits.primitives.host_moves_data && mode == ExpansionMode::aicpu);
}

bool enables_retry(std::string_view value, Chip chip) {
  std::string levels(value);
  std::erase(levels, ' ');
  const auto has = [&](const char* level) { return levels.find(level) != std::string::npos; };
  return traits_of(chip).configuration.retries_calls && (has("L1:1") || has("L2:1"));
}

Engine vendor_engine_for(const Product& product, ExpansionMode mode, Op op) {
  const ChipTraits& traits = traits_of(product.chip);
  if (!traits.modes.are_modelled) return product.vendor_engine;
  switch (mode) {
    case ExpansionMode::unset:
    case ExpansionMode::ccu: break;
    case ExpansionMode::host:
      return traits.primitives.host_launches_graphs ? Engine::host : Engine::host_ts;
    case ExpansionMode::host_ts: return Engine::host_ts;
    case ExpansionMode::aicpu: {
      const bool has_kernel = traits.modes.aicpu_runs_every_operator || op == Op::allgather ||
                              op == Op::alltoall || op == Op::alltoallv || op == Op::alltoallvc;
      return has_kernel ? Engine::aicpu : Engine::host;
    }
    case ExpansionMode::aiv:
    case ExpansionMode::aiv_only: return Engine::aiv;
  }
  return product.vendor_engine;
}

}  // namespace plait
