#include "core/algorithms/team.hpp"

#include <fmt/core.h>

#include <mutex>
#include <numeric>

#include "core/algorithms/shape.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

std::vector<Rank> checked_members(std::vector<Rank> members, int ranks) {
  if (members.empty()) {
    members.resize(ranks);
    std::iota(members.begin(), members.end(), 0);
  }
  std::vector<bool> seen(ranks);
  for (const Rank rank : members) {
    if (rank < 0 || rank >= ranks) {
      throw InputError(
          fmt::format("rank {} is not in the topology: its ranks are 0 to {}", rank, ranks - 1));
    }
    if (seen[rank]) throw InputError(fmt::format("rank {} is in the group twice", rank));
    seen[rank] = true;
  }
  return members;
}

}  // namespace

struct Team::State {
  Cluster cluster;
  std::vector<Rank> members;
  TeamOptions options;
  Limits limits;
  std::optional<Shape> shape{};
  mutable std::once_flag has_through_scratch{};
  mutable std::optional<Team> through_scratch{};
};

Team::Team(Cluster cluster, std::vector<Rank> members, TeamOptions options) {
  const Product& product = cluster.product();
  Limits limits = product.limits;
  limits.scratch = options.scratch.value_or(limits.scratch);
  options.engine = options.engine.value_or(product.plait_engine);
  const bool is_ordered = traits_of(product.chip).arithmetic.always_reduces_in_order;
  if (is_ordered && !traits_of(*options.engine).uses_vector_cores) {
    options.determinism = std::max(options.determinism, Determinism::repeatable);
  }
  members = checked_members(std::move(members), cluster.ranks());

  const auto state =
      std::make_shared<State>(std::move(cluster), std::move(members), options, limits);
  state_ = state;
  state->shape.emplace(*this);
  if (!options.symmetric) return;
  if (const auto obstacle = symmetric_memory_obstacle(*this)) {
    throw InputError(fmt::format("the buffers cannot be symmetric memory: {}", *obstacle));
  }
}

const Cluster& Team::cluster() const { return state_->cluster; }
int Team::size() const { return static_cast<int>(state_->members.size()); }
const std::vector<Rank>& Team::members() const { return state_->members; }
const Limits& Team::limits() const { return state_->limits; }
Engine Team::engine() const { return *state_->options.engine; }
int Team::cores() const { return state_->options.cores; }
Determinism Team::determinism() const { return state_->options.determinism; }
bool Team::has_symmetric_buffers() const {
  return state_->options.symmetric && traits_of(engine()).issues_from_aicpu;
}
const Team::Shape& Team::shape() const { return *state_->shape; }

Team Team::on(Engine engine, int cores) const {
  TeamOptions options = state_->options;
  options.engine = engine;
  options.cores = cores;
  return Team(state_->cluster, state_->members, options);
}

Detour Team::detour() const { return state_->options.detour; }

Team Team::with(Detour detour) const {
  if (detour == this->detour()) return *this;
  TeamOptions options = state_->options;
  options.detour = detour;
  return Team(state_->cluster, state_->members, options);
}

const Team& Team::through_scratch() const {
  std::call_once(state_->has_through_scratch, [this] {
    TeamOptions options = state_->options;
    options.scratch_only = true;
    state_->through_scratch.emplace(state_->cluster, state_->members, options);
  });
  return state_->through_scratch.value();
}

Team Team::on(Cluster cluster) const {
  return Team(std::move(cluster), state_->members, state_->options);
}

Team Team::with_members(std::vector<Rank> members) const {
  return Team(state_->cluster, std::move(members), state_->options);
}

Link Team::link(Rank a, Rank b) const {
  for (const Rank rank : {a, b}) {
    if (rank >= 0 && rank < size()) continue;
    throw RuleViolation(fmt::format("no link joins ranks {} and {}: there are only ranks 0 to {}",
                                    a, b, size() - 1));
  }
  Link link = state_->cluster.link(state_->members[a], state_->members[b], detour());
  if (link.kind == LinkKind::roce && !state_->options.roce_reduces) link.in_flight = InFlight::none;
  link.scratch_only |= state_->options.scratch_only;
  link.symmetric = has_symmetric_buffers() && !link.scratch_only;
  return link;
}

std::optional<std::string> symmetric_memory_obstacle(const Team& team) {
  const ChipTraits& chip = traits_of(team.cluster().product().chip);
  if (!chip.primitives.maps_symmetric_memory) {
    return fmt::format("Plait uses it on A3, not on {}", chip.names.full);
  }
  if (team.shape().all.link.kind == LinkKind::roce) return "it does not reach over RoCE";
  if (!team.shape().islands.is_even()) return "it needs equally many ranks on each server";
  return std::nullopt;
}

Hardware hardware_of(const Team& team) {
  return {team.size(), [team](Rank a, Rank b) { return team.link(a, b); }, team.limits()};
}

}  // namespace plait
