#include "core/stock/stock.hpp"

#include <fmt/core.h>

#include "core/algorithms/composition.hpp"
#include "core/algorithms/shape.hpp"
#include "core/algorithms/support.hpp"
#include "core/algorithms/vector_kernel.hpp"
#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

struct Rule {
  std::string algorithm;
  std::string why;
  /// The algorithm names patterns whose levels overlap.
  bool overlapped = false;
};

// The vendor's way to run the patterns, which are joined as in algorithm names.
Rule hccl(std::string_view patterns, std::string why) {
  return {fmt::format("{}{}", vendor_prefix, patterns), std::move(why)};
}

// The facts that the vendor's selectors look at.
struct Case {
  Case(const Team& for_team, const Call& call, HcclAlgo::Wish wanted)
      : team(for_team),
        op(call.op),
        wish(std::move(wanted)),
        ranks(team.size()),
        servers(team.shape().islands.count()),
        devices(team.shape().islands.largest),
        pods(team.shape().pods.count()),
        even(team.shape().islands.is_even()),
        bytes(is_alltoall(op) ? 0 : data_of(call).total()),
        in_flight(!reduces(op) || team.shape().all.link.reduces(call.type, call.reduction)) {}

  bool gathers_or_scatters() const { return has_shares(op) && op != Op::scatter; }

  Bytes share() const { return bytes / ranks; }

  // Between servers: the user's wish if it is a pattern, and otherwise `usual`.
  std::string across(std::string_view usual) const {
    const bool is_pattern = wish.servers != "mesh" && Composition::parse(wish.servers).has_value();
    return is_pattern ? wish.servers : std::string(usual);
  }
  // The rule that holds where no cost model does.
  std::string fixed_rule(int count, std::string_view logarithmic) const {
    return across(count < 8 && !is_power_of_two(count) ? "ring" : logarithmic);
  }
  // NHR sends little data down a single tree.
  std::string small_nhr(std::string pattern, Bytes length) const {
    const bool small =
        (op == Op::allreduce && length <= 256 * KiB) || (op == Op::broadcast && length <= 2 * MiB);
    return pattern == "nhr" && small ? "tree" : std::move(pattern);
  }

  const Team& team;
  Op op;
  HcclAlgo::Wish wish;
  int ranks;
  int servers;
  int devices;
  int pods;
  bool even;
  Bytes bytes;
  bool in_flight;
};

Rule alltoall_rule(const Case& c, Chip chip) {
  if (c.wish.servers == "pairwise") return {"pairwise", "HCCL_ALGO asks for it"};
  if (chip == Chip::a2 && c.servers == 1) return hccl("barrier-mesh", "a direct full mesh");
  if (chip == Chip::a3 || chip == Chip::ascend950 || c.servers == 1) {
    return {"mesh", "a direct full mesh"};
  }
  if (!c.even || c.devices == 1) return {"pairwise", "servers are uneven, or hold one rank"};
  if (c.op != Op::alltoall) return {"mesh", "uneven blocks are not balanced over the NICs"};
  if (chip == Chip::ascend910 || c.team.limits().scratch < 2 * 80 * MiB) {
    return {"hierarchical", "staged, since it cannot pipeline"};
  }
  return {"pipeline", "the HCCL buffer is at least 80 MiB"};
}

Rule ascend910_rule(const Case& c) {
  // Without super-pods, each server counts as one.
  const bool one_server = c.pods == 1 && c.ranks <= 8;
  if (one_server && c.op == Op::allreduce && c.bytes <= MiB && (c.ranks == 4 || c.ranks == 8)) {
    return hccl("doubling", "a small AllReduce on one server");
  }
  if (c.servers == 1) return hccl("mesh", "one mesh");
  if (one_server || !c.even) return hccl("ring", "a ring through both meshes");
  return hccl(
      fmt::format("mesh+{}{}", c.fixed_rule(c.servers, "rhd"), has_shares(c.op) ? "-wide" : ""),
      "the fixed rule between servers");
}

bool a2_pipelines(const Case& c) {
  // A pipeline's tasks must fit one FFTS+ graph.
  const int tasks = (c.servers * (5 * (c.devices - 1) + 8) + 5) * (c.op == Op::allreduce ? 2 : 1);
  if (c.devices == 1 || !c.in_flight || tasks > 65535) return false;
  if (c.op != Op::allreduce && !c.gathers_or_scatters()) return false;
  if (!c.wish.servers.empty()) return c.wish.servers == "pipeline";
  const bool ordered = reduces(c.op) && c.team.determinism() != Determinism::none;
  return c.bytes / c.ranks >= (c.op == Op::allreduce ? MiB : ordered ? 256 * KiB : 32 * KiB);
}

Rule a2_rule(const Case& c) {
  if (c.servers == 1) {
    if (c.op == Op::allreduce && c.bytes <= 256 * KiB && c.in_flight) {
      return hccl("star", "an AllReduce of up to 256 KiB on one mesh");
    }
    const bool meets = c.team.cluster().product().chip == Chip::a2 && c.in_flight &&
                       !has_root(c.op) && c.op != Op::barrier;
    return hccl(meets ? "barrier-mesh" : "mesh", "one mesh");
  }
  if (!c.even) return hccl("ring", "uneven servers get one flat ring");
  if (a2_pipelines(c)) return {"pipeline", "each rank's share is large"};
  if (c.op == Op::allreduce && c.wish.servers == "ahc") return hccl("ahc", "HCCL_ALGO asks for it");

  const std::string by_cost = c.across(c.servers <= 3 ? "ring" : "nhr");
  if (reduces(c.op) && !has_root(c.op) && c.in_flight && c.devices > 2 && c.bytes < 512 * KiB) {
    const bool doubles = c.op == Op::allreduce && c.wish.servers.empty();
    return hccl("mesh+" + (doubles ? "doubling" : by_cost), "the variant below 512 KiB");
  }
  if (c.op == Op::scatter) return hccl("mesh+" + c.across("ring") + "-wide", "Scatter has no RHD");
  if (has_root(c.op)) {
    return hccl("mesh+" + c.small_nhr(c.across("rhd"), c.bytes / c.devices), "RHD between servers");
  }
  return hccl(
      "mesh+" + c.small_nhr(by_cost, c.bytes / c.devices) + (has_shares(c.op) ? "-wide" : ""),
      "a ring up to three servers, and NHR beyond");
}

bool dies_are_paired(const Team& team) {
  for (Rank rank = 0; rank + 1 < team.size(); rank += 2) {
    if (team.link(rank, rank + 1).kind != LinkKind::sio) return false;
  }
  return team.size() % 2 == 0;
}

// AllGather and ReduceScatter of short shares take logarithmic steps over all ranks.
bool a3_shares_are_short(const Case& c) {
  if (c.op != Op::allgather && c.op != Op::reduce_scatter) return false;
  if (c.pods > 1) return c.op == Op::allgather && c.servers > 2 && c.share() <= 16 * KiB;
  if (c.devices <= 2 || !c.in_flight) return false;
  if (c.servers == 1) return c.share() <= 512 * KiB;
  if (c.op == Op::allgather) return c.share() * c.servers <= (c.devices % 4 == 0 ? MiB : 512 * KiB);
  return is_power_of_two(c.ranks) ? c.share() * c.servers <= MiB : c.share() <= 256 * KiB;
}

std::optional<Rule> a3_small_rule(const Case& c) {
  if (a3_shares_are_short(c)) return hccl(is_power_of_two(c.ranks) ? "rhd" : "nhr", "short shares");
  if (c.pods > 1 && (c.op == Op::allreduce || c.op == Op::allgather) &&
      (c.op == Op::allreduce ? c.bytes : c.share()) <= 256 * KiB) {
    return hccl(c.small_nhr("nhr", c.bytes), "up to 256 KiB across super-pods");
  }
  if (c.op != Op::allreduce && c.op != Op::broadcast) return {};
  if (c.pods > 1) {
    if (c.bytes > 16 * KiB * c.devices) return {};
    return hccl(c.small_nhr("nhr", c.bytes), "up to 16 KiB a die across super-pods");
  }
  if (c.devices <= 2) return {};
  if (c.servers == 1 && c.in_flight && c.bytes <= 512 * KiB * c.ranks) {
    return hccl(c.op == Op::allreduce ? "doubling" : "rhd", "up to 512 KiB a rank on one server");
  }
  if (c.servers == 1 || c.bytes > c.devices * MiB) return {};
  return hccl(c.small_nhr("nhr", c.bytes), "up to 1 MiB a die in one super-pod");
}

bool a3_pipelines(const Case& c) {
  return c.pods > 1 && (c.op == Op::allgather || c.op == Op::reduce_scatter) && c.in_flight &&
         c.bytes > 608 * MiB && c.team.limits().scratch / 4 / c.ranks >= 4 * MiB;
}

Rule a3_rule(const Case& c) {
  const Team::Shape& shape = c.team.shape();
  if (c.op == Op::allreduce && c.pods > 1 && (!shape.pods.is_even() || c.wish.servers == "ahc")) {
    return hccl("ahc", "super-pods of unequal size");
  }
  if (!c.even || !shape.pods.is_even())
    return hccl(c.across("nhr"), "uneven servers or super-pods");
  if (std::optional<Rule> small = a3_small_rule(c)) return *std::move(small);
  std::string patterns = dies_are_paired(c.team) ? "double-ring" : "ring";
  if (c.servers > 1) {
    patterns += "+" + (c.op == Op::broadcast ? "nhr" : c.fixed_rule(c.servers / c.pods, "nhr"));
  }
  if (c.pods > 1) patterns += "+" + (Composition::parse(c.wish.pods) ? c.wish.pods : "nhr");
  if (a3_pipelines(c)) return {patterns, "above 608 MiB, RoCE overlaps the super-pods' work", true};
  return hccl(patterns, "rings in a server, and the fixed rule beyond");
}

Rule ascend950_rule(const Case& c) {
  if (c.servers == 1) {
    const bool small = c.op == Op::allreduce && c.bytes <= 8 * MiB;
    return small ? hccl("one-shot", "up to 8 MiB on one mesh") : hccl("mesh", "one mesh");
  }
  if (!c.even || !c.in_flight || c.bytes <= 32 * MiB) return hccl("nhr", "flat up to 32 MiB");
  if (c.bytes <= 4 * GiB) return {"mesh+nhr", "mesh and NHR in parallel up to 4 GiB", true};
  return hccl("mesh+nhr", "one level after the other");
}

bool a3_has_kernel(const Case& c) {
  const bool ordered = c.team.determinism() != Determinism::none;
  if (c.pods > 1 || !c.even) return false;
  const auto across_servers = [&](Bytes of_many) {
    return c.ranks <= 6 ? MiB : c.ranks <= 16 ? 512 * KiB : of_many;
  };
  switch (c.op) {
    case Op::allreduce:
      if (c.servers == 1 && !ordered) return c.share() <= MiB;
      return c.ranks > 8 ? c.bytes < 8 * MiB : c.bytes <= 512 * KiB;
    case Op::allgather: return c.share() <= (c.servers == 1 ? 512 * KiB : across_servers(32 * KiB));
    case Op::reduce_scatter:
      if (ordered) return c.bytes < 8 * MiB;
      return c.share() <= (c.servers == 1 ? MiB : across_servers(128 * KiB));
    case Op::broadcast:
      if (c.servers == 1) return c.ranks <= 8 && c.bytes <= 4 * GiB;
      return c.bytes <= (c.ranks <= 8 ? 512 * KiB : MiB);
    default: return is_alltoall(c.op);
  }
}

bool a2_has_kernel(const Case& c) {
  if (c.servers > 1) {
    return c.even && (c.op == Op::alltoall || (c.op == Op::allreduce && c.bytes <= 16 * MiB));
  }
  if (reduces(c.op) && c.team.determinism() != Determinism::none && c.bytes > 8 * MiB) return false;
  if (c.gathers_or_scatters()) return c.share() <= 256 * MiB;
  return c.op == Op::allreduce || c.op == Op::broadcast || is_alltoall(c.op);
}

// Whether the call stays on the vector cores when HCCL_OP_EXPANSION_MODE asks for them.
bool has_kernel(const Case& c) {
  const Chip chip = c.team.cluster().product().chip;
  if (c.team.engine() != Engine::aiv || !c.in_flight) return false;
  return chip == Chip::a3 ? a3_has_kernel(c) : chip == Chip::a2 && a2_has_kernel(c);
}

Rule rule_for(const Case& c, const Call& call) {
  const Chip chip = c.team.cluster().product().chip;
  const DataType type = call.type;
  if (has_kernel(c)) {
    if (!vector_kernel().obstacle(c.team, call))
      return hccl("aiv", "a kernel for the vector cores");
    if (c.pods == 1 && reduces(c.op)) return hccl("mesh", "the vector cores reduce in order");
  }
  if (is_point_to_point(c.op)) return {"pairwise", "point to point"};
  if (is_alltoall(c.op)) return alltoall_rule(c, chip);
  const bool is_float = type == DataType::fp16 || type == DataType::fp32 || type == DataType::bf16;
  if (c.team.determinism() == Determinism::strict && reduces(c.op) && is_float && c.ranks > 2) {
    return hccl("mesh", "strict order: all to all, then a local reduction");
  }
  if (chip == Chip::ascend910) return ascend910_rule(c);
  if (chip == Chip::a3) return a3_rule(c);
  if (chip == Chip::ascend950) return ascend950_rule(c);
  return a2_rule(c);
}

Algorithm algorithm_of(const Rule& rule) {
  Algorithm named = algorithm_named(rule.algorithm);
  if (!rule.overlapped) return named;
  Composition composition = *Composition::parse(rule.algorithm);
  composition.manner = Manner::vendor_overlapped;
  return composed(std::move(named.name), std::move(named.summary), composition);
}

}  // namespace

Team stock_team(const Team& team, const Call& call) {
  const Product& product = team.cluster().product();
  const bool has_rules = product.chip == Chip::a2 || product.chip == Chip::a3;
  if (team.engine() != Engine::aiv || !has_rules) return team;
  if (!has_kernel(Case(team, call, {}))) return team.on(product.vendor_engine);
  return team.on(Engine::aiv, cores_per_peer(team, call));
}

StockChoice stock_choice(const Team& team, const Call& call, const HcclAlgo::Wish& wish) {
  const Rule rule = rule_for(Case(team, call, wish), call);
  Algorithm algorithm = algorithm_of(rule);
  const auto obstacle = algorithm.obstacle(team, call);
  if (!obstacle) return {std::move(algorithm), rule.why};

  const bool pairs = is_alltoall(call.op) || is_point_to_point(call.op);
  algorithm = algorithm_named(pairs ? "pairwise" : hccl("nhr", {}).algorithm);
  require_served(algorithm, team, call);
  return {std::move(algorithm), fmt::format("in place of {}, since {}", rule.algorithm, *obstacle)};
}

}  // namespace plait
