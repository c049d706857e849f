// The built-in algorithms, and the lookup of an algorithm by its name.
#include <fmt/core.h>

#include "core/algorithms/ahc.hpp"
#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/composition.hpp"
#include "core/algorithms/grid.hpp"
#include "core/algorithms/pipeline.hpp"
#include "core/algorithms/point_to_point.hpp"
#include "core/algorithms/realign.hpp"
#include "core/algorithms/relay.hpp"
#include "core/algorithms/striped.hpp"
#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"
#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

using Obstacle = std::optional<std::string>;
using std::bind_front;

// Fewer chunks than this leave a relay's ranks idle for most of the time.
constexpr int fewest_relay_chunks = 4;

Algorithm by_name(const std::string& name, std::string summary) {
  return composed(name, std::move(summary), *Composition::parse(name));
}

// What an algorithm does for some of its operators.
struct Implementation {
  decltype(Algorithm::obstacle) obstacle;
  decltype(Algorithm::run) run;
};

// `first`, except that `second` serves the operators for which `applies` holds.
Algorithm also(Algorithm first, bool (*applies)(Op), const Implementation& second) {
  first.obstacle = [=, usual = first.obstacle](const Team& team, const Call& call) {
    return (applies(call.op) ? second.obstacle : usual)(team, call);
  };
  first.run = [=, usual = first.run](Fabric& fabric, const Team& team, const Call& call) {
    (applies(call.op) ? second.run : usual)(fabric, team, call);
  };
  first.in_chunks = {};
  first.uniform = true;
  return first;
}

Algorithm for_alltoall(std::string name, std::string summary, const Implementation& code) {
  const auto refuse = [](const Team&, const Call& call) -> Obstacle { return not_served(call); };
  return also({std::move(name), std::move(summary), refuse, {}}, is_alltoall, code);
}

Implementation direct_waves(int waves, const SchedulePolicy& policy) {
  return {bind_front(direct_alltoall_obstacle, waves),
          bind_front(run_direct_alltoall, waves, policy)};
}

Implementation railed_waves(int waves, const SchedulePolicy& policy) {
  return {bind_front(railed_alltoall_obstacle, waves),
          bind_front(run_railed_alltoall, waves, policy)};
}

Implementation wave_for_each_island() {
  const auto waves = [](const Team& team) { return std::max(1, team.shape().islands.count() - 1); };
  return {[=](const Team& team, const Call& call) {
            return railed_alltoall_obstacle(waves(team), team, call);
          },
          [=](Fabric& fabric, const Team& team, const Call& call) {
            run_railed_alltoall(waves(team), plain_policy, fabric, team, call);
          }};
}

Algorithm direct(int waves) {
  Algorithm algorithm =
      for_alltoall("direct", "every block straight to its rank, copies overlapped",
                   direct_waves(waves, plait_policy));
  algorithm.in_chunks = direct;
  return algorithm;
}

Algorithm railed(int waves) {
  Algorithm algorithm = for_alltoall("railed", "blocks balanced over a server's NICs",
                                     railed_waves(waves, plait_policy));
  algorithm.in_chunks = railed;
  return algorithm;
}

Algorithm relay(int chunks) {
  return {"relay", "a pipelined Broadcast or Reduce that uses every link once", relay_obstacle,
          bind_front(run_relay, std::max(chunks, fewest_relay_chunks)), relay};
}

Algorithm striped(int chunks) {
  Algorithm algorithm = also({"striped", "each rail carries whole servers' shares",
                              striped_obstacle, bind_front(run_striped, chunks)},
                             [](Op op) { return op == Op::scatter; },
                             {striped_scatter_obstacle, bind_front(run_striped_scatter, chunks)});
  algorithm.in_chunks = striped;
  return algorithm;
}

Algorithm pairwise() {
  return also(for_alltoall("pairwise", "one peer at a time; point-to-point messages",
                           {pairwise_obstacle, run_pairwise}),
              is_point_to_point, {point_to_point_obstacle, run_point_to_point});
}

std::vector<Algorithm> make_builtin_algorithms() {
  Composition mesh_then_rhd = *Composition::parse("mesh+rhd");
  mesh_then_rhd.follows_blocks = true;
  return {
      also(by_name("mesh", "all peers at once, in two shots"), is_alltoall,
           direct_waves(1, plain_policy)),
      by_name("ring", "one direction, all ranks in order"),
      by_name("double-ring", "half of the data each way round"),
      by_name("one-shot", "the whole buffer to all peers at once"),
      by_name("star", "the root to or from all ranks at once"),
      by_name("rhd", "recursive halving and doubling"),
      by_name("doubling", "recursive doubling of the whole buffer"),
      by_name("nhr", "logarithmic steps, the heaviest between neighbours"),
      by_name("nb", "nonuniform Bruck"),
      by_name("bruck", "logarithmic steps of contiguous blocks"),
      by_name("radix", "halving and doubling with factors of up to 8"),
      by_name("tree", "a binomial tree"),
      pairwise(),
      also(composed("hierarchical", "mesh in each server, then rhd across them", mesh_then_rhd),
           is_alltoall, railed_waves(1, plain_policy)),
      by_name("mesh+rhd", "mesh in each server, overlapped with rhd across them"),
      by_name("mesh+ring", "mesh in each server, overlapped with a ring across them"),
      by_name("mesh+nhr", "mesh in each server, overlapped with nhr across them"),
      by_name("mesh+bruck", "mesh in each server, overlapped with bruck across them"),
      by_name("mesh+radix", "mesh in each server, overlapped with radix across them"),
      by_name("mesh+mesh", "mesh in each server, and one step across them"),
      by_name("mesh+one-shot", "mesh in each server, and one shot across them"),
      by_name("mesh+doubling", "mesh in each server, and doubling across them"),
      by_name("mesh+rhd-wide", "rhd across servers on whole servers' data, and a mesh"),
      by_name("mesh+radix-wide", "radix across servers on whole servers' data, and a mesh"),
      by_name("mesh+bruck-wide", "bruck across servers on whole servers' data, and a mesh"),
      by_name("mesh+tree-wide", "a tree across servers, and a mesh"),
      by_name("double-ring+nhr", "two rings in each server, and nhr across them"),
      by_name("double-ring+nhr+nhr", "the same, with a third level across super-pods or blocks"),
      by_name("mesh+nhr+nhr",
              "mesh in each server, nhr in each super-pod or block, and across them"),
      {"ahc", "AllReduce over groups of unequal size", ahc_obstacle,
       bind_front(run_ahc, plait_policy)},
      also({"pipeline", "a ring of servers, overlapped with their meshes", pipeline_obstacle,
            bind_front(run_pipeline, plain_policy)},
           is_alltoall, wave_for_each_island()),
      {.name = "braid",
       .summary = "a pipeline in which the NICs relieve the mesh",
       .obstacle = pipeline_obstacle,
       .run = bind_front(run_pipeline, plait_policy),
       .uniform = true},
      relay(fewest_relay_chunks),
      striped(1),
      direct(1),
      railed(1),
  };
}

// The algorithm for a name such as "weighted:1/1/4/4", of which `weights` is the part after the
// colon.
Algorithm weighted(std::string_view name, std::string_view weights) {
  Composition composition = *Composition::parse("mesh+bruck");
  for (const std::string_view weight : text::split(weights, '/')) {
    composition.weights.push_back(static_cast<double>(text::parse_whole(weight, 0, 1'000'000)));
  }
  if (std::ranges::max(composition.weights) == 0) {
    throw InputError(fmt::format("algorithm {} needs a weight above 0", text::quote(name)));
  }
  return composed(std::string(name), "a server's ranks take unequal shares", composition);
}

}  // namespace

std::span<const Algorithm> builtin_algorithms() {
  static const std::vector<Algorithm> all = [] {
    std::vector<Algorithm> algorithms = make_builtin_algorithms();
    std::ranges::transform(algorithms, algorithms.begin(), realigned);
    // It needs links that reach the caller's memory, so it cannot stage unaligned shares.
    algorithms.insert(std::ranges::find(algorithms, "relay", &Algorithm::name), grid(1));
    return algorithms;
  }();
  return all;
}

Algorithm algorithm_named(std::string_view name) {
  const std::string spelling = text::lower(text::trim(name));
  std::vector<std::string_view> known;
  for (const Algorithm& algorithm : builtin_algorithms()) {
    if (text::same_name(spelling, algorithm.name)) return algorithm;
    known.push_back(algorithm.name);
  }
  if (text::same_name(spelling, "halving-doubling")) return algorithm_named("rhd");
  if (constexpr std::string_view prefix = "weighted:"; spelling.starts_with(prefix)) {
    return weighted(spelling, std::string_view(spelling).substr(prefix.size()));
  }
  if (const auto composition = Composition::parse(spelling)) {
    return realigned(composed(spelling, "composed by name", *composition));
  }
  throw InputError(
      fmt::format("unknown algorithm {}; {}", text::quote(name), text::suggest(name, known)));
}

}  // namespace plait
