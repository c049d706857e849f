// The rules that hold on every chip, and the way to each chip's own.
#include "core/stock/stock.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "core/stock/selector.hpp"
#include "core/stock/vector_kernel.hpp"

namespace plait {
namespace {

ChipSelector selector_of(const Team& team) {
  switch (team.cluster().product().chip) {
    case Chip::ideal: return ideal_selector();
    case Chip::ascend910: return ascend910_selector();
    case Chip::a2: return a2_selector();
    case Chip::a3: return a3_selector();
    case Chip::ascend950: return ascend950_selector();
  }
  throw std::logic_error("a chip has no selector");
}

bool stays_on_vector_cores(const ChipSelector& selector, const SelectorInput& input) {
  return input.team.engine() == Engine::aiv && input.in_flight &&
         selector.has_vector_kernel != nullptr && selector.has_vector_kernel(input);
}

StockChoice choice_by_rules(const Team& team, const Call& call, const HcclAlgo::Wish& wish) {
  const ChipSelector selector = selector_of(team);
  const SelectorInput input(team, call, wish);
  if (stays_on_vector_cores(selector, input)) {
    Algorithm kernel = vector_kernel();
    if (!kernel.obstacle(team, call)) return {std::move(kernel), "a kernel for the vector cores"};
    if (input.pods == 1 && reduces(call.op)) {
      return {hccl_patterns("mesh"), "the vector cores reduce in order"};
    }
  }
  if (is_point_to_point(call.op)) return {hccl_pairwise(), "point to point"};
  if (is_alltoall(call.op)) {
    if (wish.servers == "pairwise") return {hccl_pairwise(), "HCCL_ALGO asks for it"};
    return selector.alltoall(input);
  }
  const bool is_float =
      call.type == DataType::fp16 || call.type == DataType::fp32 || call.type == DataType::bf16;
  if (team.determinism() == Determinism::strict && reduces(call.op) && is_float &&
      team.size() > 2) {
    return {hccl_patterns("mesh"), "strict order: all to all, then a local reduction"};
  }
  return selector.collective(input);
}

}  // namespace

Detour stock_detour(const Team& team, const Call& call) {
  const ChipSelector selector = selector_of(team);
  if (selector.detour == nullptr || !team.cluster().product().detour) return Detour::none;
  return selector.detour(SelectorInput(team, call, {}));
}

Team stock_team(const Team& team, const Call& call) {
  if (const Detour detour = stock_detour(team, call); detour != Detour::none)
    return team.with(detour);
  const ChipSelector selector = selector_of(team);
  if (team.engine() != Engine::aiv || selector.has_vector_kernel == nullptr) return team;
  if (!stays_on_vector_cores(selector, SelectorInput(team, call, {}))) {
    return team.on(team.cluster().product().vendor_engine);
  }
  return team.on(Engine::aiv, cores_per_peer(team, call, selector.alltoall_cores_per_peer));
}

StockChoice stock_choice(const Team& team, const Call& call, const HcclAlgo::Wish& wish) {
  StockChoice choice = choice_by_rules(team, call, wish);
  const auto obstacle = choice.algorithm.obstacle(team, call);
  if (!obstacle) return choice;

  const bool in_pairs = is_alltoall(call.op) || is_point_to_point(call.op);
  Algorithm flat = in_pairs ? hccl_pairwise() : hccl_patterns("nhr");
  require_served(flat, team, call);
  return {std::move(flat),
          fmt::format("in place of {}, since {}", choice.algorithm.name, *obstacle)};
}

Algorithm any_algorithm_named(std::string_view name) {
  if (std::optional<Algorithm> vendors = vendor_algorithm_named(name)) return *std::move(vendors);
  return algorithm_named(name);
}

}  // namespace plait
