#include "core/algorithms/algorithm.hpp"
#include "core/algorithms/alltoall.hpp"
#include "core/algorithms/layered.hpp"
#include "core/algorithms/point_to_point.hpp"
#include "core/algorithms/support.hpp"
#include "core/fabric/call.hpp"

namespace plait {
namespace {

Algorithm layered(std::string name, std::function<Recipe(const Team::Shape&)> recipe) {
  return {
      std::move(name), "",
      [=](const Team& t, const Call& c) { return layered_obstacle(recipe(t.shape()), t, c); },
      [=](Fabric& f, const Team& t, const Call& c) { run_layered(recipe(t.shape()), f, t, c); }};
}

Algorithm flat(std::string name, const Pattern& pattern) {
  return layered(std::move(name), [&](const Team::Shape& s) { return Recipe{{{s.all, pattern}}}; });
}

}  // namespace

std::span<const Algorithm> builtin_algorithms() {
  static const std::vector<Algorithm> all{
      flat("ring", patterns::ring()),
      flat("mesh", patterns::mesh()),
      flat("rhd", patterns::rhd()),
      layered("hierarchical",
              [](const Team::Shape& s) {
                return Recipe{{{s.islands, patterns::mesh()}, {s.rails, patterns::rhd()}}};
              }),
      {"pairwise", "",
       [](const Team& t, const Call& c) -> std::optional<std::string> {
         if (is_point_to_point(c.op)) return point_to_point_obstacle(t, c);
         if (is_alltoall(c.op)) return pairwise_obstacle(t, c);
         return not_served(c);
       },
       [](Fabric& f, const Team& t, const Call& c) {
         is_point_to_point(c.op) ? run_point_to_point(f, t, c) : run_pairwise(f, t, c);
       }}};
  return all;
}

}  // namespace plait
