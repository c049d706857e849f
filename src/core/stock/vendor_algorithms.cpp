#include "core/stock/vendor_algorithms.hpp"

#include <algorithm>
#include <functional>

#include "core/algorithms/ahc.hpp"
#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/composition.hpp"
#include "core/algorithms/pipeline.hpp"
#include "core/algorithms/support.hpp"
#include "core/stock/barrier_mesh.hpp"
#include "core/stock/parallel_levels.hpp"
#include "core/stock/vector_kernel.hpp"
#include "core/stock/vendor_policies.hpp"
#include "core/text/words.hpp"

namespace plait {
namespace {

constexpr std::string_view vendor_prefix = "hccl-";

Algorithm with_policy(std::string name, Composition composition, const SchedulePolicy& policy) {
  composition.policy = policy;
  return composed(std::move(name), "patterns as HCCL runs them", composition);
}

Algorithm hccl_railed_alltoall(std::string name, int (*waves)(const Team&)) {
  return {.name = std::move(name),
          .summary = "HCCL's AlltoAll over rails",
          .obstacle = [waves](const Team& team, const Call& call) -> std::optional<std::string> {
            if (!is_alltoall(call.op)) return not_served(call);
            return railed_alltoall_obstacle(waves(team), team, call);
          },
          .run =
              [waves](Fabric& fabric, const Team& team, const Call& call) {
                run_railed_alltoall(waves(team), hccl_policy, fabric, team, call);
              },
          .uniform = true};
}

}  // namespace

Algorithm hccl_patterns(std::string_view patterns) {
  return with_policy(std::string(vendor_prefix).append(patterns),
                     Composition::parse(patterns).value(), hccl_policy);
}

Algorithm hccl_overlapped_patterns(std::string_view patterns) {
  return with_policy(std::string(patterns), Composition::parse(patterns).value(),
                     hccl_overlapped_policy);
}

Algorithm hccl_ahc() {
  return {"hccl-ahc", "AllReduce over groups of unequal size", ahc_obstacle,
          std::bind_front(run_ahc, hccl_policy)};
}

Algorithm hccl_pipeline() {
  return {.name = "pipeline",
          .summary = "HCCL's ring of servers, overlapped with their meshes",
          .obstacle = pipeline_obstacle,
          .run = std::bind_front(run_pipeline, hccl_policy),
          .uniform = true};
}

// No policy affects it, so the built-in algorithm is HCCL's too.
Algorithm hccl_pairwise() { return algorithm_named("pairwise"); }

Algorithm hccl_direct_alltoall() {
  return {.name = "mesh",
          .summary = "HCCL's direct AlltoAll",
          .obstacle = [](const Team& team, const Call& call) -> std::optional<std::string> {
            if (!is_alltoall(call.op)) return not_served(call);
            return direct_alltoall_obstacle(1, team, call);
          },
          .run = std::bind_front(run_direct_alltoall, 1, hccl_policy),
          .uniform = true};
}

Algorithm hccl_staged_alltoall() {
  return hccl_railed_alltoall("hierarchical", [](const Team&) { return 1; });
}

Algorithm hccl_pipelined_alltoall() {
  return hccl_railed_alltoall(
      "pipeline", [](const Team& team) { return std::max(1, team.shape().islands.count() - 1); });
}

std::optional<Algorithm> vendor_algorithm_named(std::string_view name) {
  static const std::vector<Algorithm> uncomposed{hccl_ahc(), barrier_mesh(), parallel_levels(),
                                                 vector_kernel()};
  const std::string spelling = text::lower(text::trim(name));
  for (const Algorithm& algorithm : uncomposed) {
    if (text::same_name(spelling, algorithm.name)) return algorithm;
  }
  if (!spelling.starts_with(vendor_prefix)) return std::nullopt;
  const std::string_view patterns = std::string_view(spelling).substr(vendor_prefix.size());
  if (!Composition::parse(patterns)) return std::nullopt;
  return hccl_patterns(patterns);
}

}  // namespace plait
