#include "core/algorithms/composition.hpp"

#include <algorithm>
#include <array>

#include "core/algorithms/support.hpp"
#include "core/text/words.hpp"

namespace plait {
namespace {

const Pattern* pattern_named(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, const Pattern& (*)()>, 12> known{
      {{"ring", patterns::ring},
       {"double-ring", patterns::double_ring},
       {"mesh", patterns::mesh},
       {"one-shot", patterns::one_shot},
       {"star", patterns::star},
       {"rhd", patterns::rhd},
       {"doubling", patterns::doubling},
       {"nhr", patterns::nhr},
       {"nb", patterns::nb},
       {"bruck", patterns::bruck},
       {"radix", patterns::radix},
       {"tree", patterns::tree}}};
  for (const auto& [spelling, pattern] : known) {
    if (text::same_name(name, spelling)) return &pattern();
  }
  return nullptr;
}

std::optional<std::string> composition_obstacle(const Composition& composition, int chunks,
                                                const Team& team, const Call& call) {
  const int owners = team.shape().islands.smallest;
  if (!composition.weights.empty()) {
    if (has_shares(call.op)) return not_served(call);
    if (std::ssize(composition.weights) != owners) {
      return "it needs a weight for each of the " + std::to_string(owners) + " ranks of a server";
    }
  }
  return layered_obstacle(composition.recipe(team, chunks), team, call);
}

}  // namespace

std::optional<Composition> Composition::parse(std::string_view name) {
  constexpr std::string_view wide_suffix = "-wide";
  Composition composition{.wide = name.ends_with(wide_suffix)};
  if (composition.wide) name.remove_suffix(wide_suffix.size());
  for (const std::string_view part : text::split(name, '+')) {
    composition.patterns.push_back(pattern_named(part));
    if (composition.patterns.back() == nullptr || composition.patterns.size() > 3) return {};
  }
  return composition;
}

Recipe Composition::recipe(const Team& team, int chunks) const {
  const Team::Shape& shape = team.shape();
  std::vector<const Grouping*> levels{&shape.all};
  if (patterns.size() == 2) levels = {&shape.islands, &shape.rails};
  if (patterns.size() == 3 || (follows_blocks && shape.domains_are_blocks)) {
    levels = {&shape.islands, &shape.rails_in_domains, &shape.rails_across_domains};
  }
  Recipe recipe{{}, chunks, policy, weights};
  for (std::size_t layer = 0; layer < levels.size(); ++layer) {
    recipe.layers.push_back({levels[layer], patterns[std::min(layer, patterns.size() - 1)]});
  }
  if (wide) std::ranges::reverse(recipe.layers);
  return recipe;
}

Algorithm composed(std::string name, std::string summary, const Composition& composition,
                   int chunks) {
  Algorithm algorithm{std::move(name), std::move(summary),
                      [=](const Team& team, const Call& call) {
                        return composition_obstacle(composition, chunks, team, call);
                      },
                      [=](Fabric& fabric, const Team& team, const Call& call) {
                        run_layered(composition.recipe(team, chunks), fabric, team, call);
                      }};
  algorithm.uniform = true;
  if (composition.patterns.size() > 1 && composition.policy.overlap_levels) {
    algorithm.in_chunks = [composition, name = algorithm.name, summary = algorithm.summary](
                              int count) { return composed(name, summary, composition, count); };
  }
  return algorithm;
}

}  // namespace plait
