#include "replay/replicas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "service/sizes.hpp"

namespace plait::replay {
namespace {

/// A smaller reduction is of a loss or a norm, and not of gradients.
constexpr Bytes least_gradients = 256;

bool is_point_to_point(const Action& action) {
  return action.collective->op == Op::sendrecv || action.collective->op == Op::batch_sendrecv;
}

int size_of_each(const Groups& groups) { return static_cast<int>(groups.members.front().size()); }

/// The distance between the two lowest members of the first group, or 0 if it has only one.
int stride_of(const Groups& groups) {
  std::vector<Rank> ranks = groups.members.front();
  std::ranges::sort(ranks);
  return ranks.size() > 1 ? ranks[1] - ranks[0] : 0;
}

/// Rank r belongs to replica (r / stride) % count, as in all of Megatron's orders.
struct ReplicaLayout {
  int count = 1;
  int stride = 1;

  int replica_of(Rank rank) const { return rank / stride % count; }
  /// The rank that does this one's work in `replica` of `replicas`.
  Rank counterpart(Rank rank, int replica, int replicas) const {
    return (rank / (stride * count) * replicas + replica) * stride + rank % stride;
  }
};

ReplicaLayout layout_of(const Step& step, const Groups* data) {
  if (data == nullptr || size_of_each(*data) == 1) return {1, step.ranks};
  ReplicaLayout layout{size_of_each(*data), stride_of(*data)};
  const std::int64_t period = std::int64_t{layout.count} * layout.stride;
  for (const std::vector<Rank>& group : data->members) {
    const auto is_beside_first = [&](Rank rank) {
      return layout.counterpart(rank, 0, 1) == layout.counterpart(group.front(), 0, 1);
    };
    if (step.ranks % period != 0 || !std::ranges::all_of(group, is_beside_first)) {
      throw InputError(fmt::format(
          "the data-parallel group {} has the ranks {}, but such groups must divide all {} ranks, "
          "with their members evenly spaced",
          text::quote(data->name), text::format_ranks(group), step.ranks));
    }
  }
  std::set<const Groups*> seen;
  // The ranks that share a sequence average their gradients too, but are one replica.
  for (const auto& action : step.actions) {
    const Groups& groups = *action->groups;
    if (!action->collective || is_point_to_point(*action) || !seen.insert(&groups).second) continue;
    if (groups.parallelism() == Parallelism::context && stride_of(groups) == layout.stride &&
        layout.count % size_of_each(groups) == 0) {
      layout = {layout.count / size_of_each(groups), layout.stride * size_of_each(groups)};
    }
  }
  return layout;
}

class Scaler {
 public:
  Scaler(const Step& step, const Groups* data, ReplicaLayout layout, int replicas)
      : data_(data), layout_(layout), replicas_(replicas), scaled_{.file = step.file} {
    const std::int64_t ranks = std::int64_t{step.ranks} / layout.count * replicas;
    if (ranks > most_ranks) {
      throw InputError(fmt::format("{} replicas would have {} ranks, and the limit is {}", replicas,
                                   ranks, most_ranks));
    }
    scaled_.ranks = static_cast<int>(ranks);
    for (const auto& action : step.actions) add(*action);
    if (scaled_.actions.empty()) throw InputError("the replicas that remain have no work");
  }

  Step step() && { return std::move(scaled_); }

 private:
  enum class Change : std::uint8_t { stretch, copy, flatten };

  /// An action of replicas that are gone is left out, and so are the waits for it.
  void add(const Action& action) {
    const auto [entry, is_new] = actions_.try_emplace(&action);
    if (is_new) entry->second = action.collective ? scaled_call(action) : scaled_compute(action);
    std::shared_ptr<const Action> scaled = entry->second;
    const auto is_gone = [this](const std::string& name) { return gone_.contains(name); };
    if (scaled && std::ranges::any_of(scaled->after, is_gone)) {
      Action copy = *scaled;
      std::erase_if(copy.after, is_gone);
      scaled = std::make_shared<const Action>(std::move(copy));
    }
    for (const std::string& name : action.names) {
      if (scaled) {
        gone_.erase(name);
      } else {
        gone_.insert(name);
      }
    }
    if (scaled) scaled_.actions.push_back(std::move(scaled));
  }

  std::shared_ptr<const Action> scaled_compute(Action action) {
    const Groups& old = *action.groups;
    action.groups = changed(old, Change::flatten);
    if (!action.groups) return nullptr;
    if (!action.compute_by_rank.empty()) {
      std::map<Rank, Seconds> times;
      auto time = action.compute_by_rank.begin();
      for (const std::vector<Rank>& group : old.members) {
        for (const Rank rank : group) {
          for (const Rank copy : stretched({&rank, 1})) times[copy] = *time;
          ++time;
        }
      }
      action.compute_by_rank.clear();
      for (const auto& [rank, own] : times) action.compute_by_rank.push_back(own);
    }
    return std::make_shared<const Action>(std::move(action));
  }

  std::shared_ptr<const Action> scaled_call(Action action) {
    const Groups& old = *action.groups;
    const Change change = change_for(action);
    action.groups = changed(old, change);
    if (!action.groups) return nullptr;
    if (action.folded && action.folded->at_once) {
      action.folded->at_once = changed(*action.folded->at_once, change);
    }
    if (change == Change::stretch) {
      action.collective = resized(*action.collective, old, *action.groups);
    }
    return std::make_shared<const Action>(std::move(action));
  }

  Change change_for(const Action& action) const {
    if (is_point_to_point(action)) return Change::copy;
    const Parallelism kind = action.groups->parallelism();
    if (kind == Parallelism::data || (data_ != nullptr && action.groups->name == data_->name))
      return Change::stretch;
    std::set<int> spanned;
    for (const Rank rank : action.groups->members.front()) spanned.insert(layout_.replica_of(rank));
    if (layout_.count == 1 || std::ssize(spanned) < layout_.count) return Change::copy;
    // A model's experts do not multiply with its replicas.
    return kind == Parallelism::expert && replicas_ % layout_.count == 0 ? Change::copy
                                                                         : Change::stretch;
  }

  std::vector<Rank> stretched(std::span<const Rank> group) const {
    std::vector<Rank> ranks;
    for (const Rank rank : group) {
      for (int replica = layout_.replica_of(rank); replica < replicas_; replica += layout_.count) {
        ranks.push_back(layout_.counterpart(rank, replica, replicas_));
      }
    }
    std::ranges::sort(ranks);
    return ranks;
  }

  /// A copy that reaches beyond the last replica is cut short.
  void append_copies(std::span<const Rank> group, std::vector<std::vector<Rank>>& copies) const {
    for (int first = 0; first < replicas_; first += layout_.count) {
      std::vector<Rank>& copy = copies.emplace_back();
      for (const Rank rank : group) {
        const int replica = first + layout_.replica_of(rank);
        if (replica < replicas_) copy.push_back(layout_.counterpart(rank, replica, replicas_));
      }
    }
  }

  /// Null if none of its ranks remain.
  const std::shared_ptr<const Groups>& changed(const Groups& old, Change change) {
    const auto [entry, is_new] = groups_.try_emplace({&old, change});
    if (!is_new) return entry->second;
    std::vector<std::vector<Rank>> members;
    std::vector<Rank> all;
    for (const std::vector<Rank>& group : old.members) {
      if (change == Change::stretch) members.push_back(stretched(group));
      if (change == Change::copy) append_copies(group, members);
      all.insert(all.end(), group.begin(), group.end());
    }
    if (change == Change::flatten) members = {stretched(all)};
    std::erase(members, std::vector<Rank>{});
    if (members.empty()) return entry->second;
    std::ranges::sort(members);
    const std::size_t size = (change == Change::copy ? old.members : members).front().size();
    if (std::ranges::any_of(members, [&](const auto& group) { return group.size() != size; })) {
      throw InputError(
          fmt::format("{} replicas do not divide into groups like {}, which has the ranks {}",
                      replicas_, text::quote(old.name), text::format_ranks(old.members.front())));
    }
    return entry->second =
               std::make_shared<const Groups>(Groups{old.name, std::move(members), old.kind});
  }

  /// Uneven counts say nothing of other ranks, so they become even ones.
  std::shared_ptr<const Collective> resized(const Collective& old, const Groups& from,
                                            const Groups& to) {
    static const std::map<Op, Op> even{{Op::allgatherv, Op::allgather},
                                       {Op::reduce_scatterv, Op::reduce_scatter},
                                       {Op::alltoallv, Op::alltoall},
                                       {Op::alltoallvc, Op::alltoall}};
    const std::vector<Rank>& members = to.members.front();
    const std::vector<Rank> roots = stretched({&from.members.front()[old.root], 1});
    const auto root = std::ranges::find_first_of(members, roots);
    Collective made =
        with_size({.op = even.contains(old.op) ? even.at(old.op) : old.op,
                   .type = old.type,
                   .reduction = old.reduction,
                   .root = root == members.end() ? 0 : static_cast<Rank>(root - members.begin())},
                  whole_bytes(old, size_of_each(from)), size_of_each(to));
    if (old.count > 0) made.count = std::max<Count>(made.count, 1);
    return pool_.share(std::move(made), size_of_each(to));
  }

  const Groups* data_;
  ReplicaLayout layout_;
  int replicas_;
  Step scaled_;
  CollectivePool pool_;
  std::map<const Action*, std::shared_ptr<const Action>> actions_;
  std::map<std::pair<const Groups*, Change>, std::shared_ptr<const Groups>> groups_;
  std::set<std::string> gone_;
};

}  // namespace

std::shared_ptr<const Groups> data_groups_of(const Step& step) {
  // The two ends of a pipeline reduce the gradients of the embedding that they share.
  std::set<std::set<Rank>> stages;
  for (const auto& action : step.actions) {
    if (!action->collective || !is_point_to_point(*action)) continue;
    stages.emplace(action->groups->members.front().begin(), action->groups->members.front().end());
  }
  std::shared_ptr<const Groups> best;
  std::tuple<bool, int, int> best_score;
  std::set<const Groups*> scored;
  for (const auto& action : step.actions) {
    const Groups& groups = *action->groups;
    if (!action->collective || is_point_to_point(*action) || scored.contains(&groups)) continue;
    const int size = size_of_each(groups);
    const bool is_named = groups.parallelism() == Parallelism::data;
    if (!is_named &&
        (groups.parallelism() != Parallelism::other || !reduces(action->collective->op) ||
         whole_bytes(*action->collective, size) < least_gradients ||
         (size < step.ranks &&
          stages.contains({groups.members.front().begin(), groups.members.front().end()})))) {
      continue;
    }
    scored.insert(&groups);
    const std::tuple score{is_named, is_named ? 0 : stride_of(groups), size};
    if (!best || score > best_score) std::tie(best, best_score) = std::pair(action->groups, score);
  }
  return best;
}

Source with_replicas(Source source, int replicas) {
  const std::shared_ptr<const Groups> data = data_groups_of(source.step);
  const ReplicaLayout layout = layout_of(source.step, data.get());
  if (layout.count == replicas) return source;
  source.step = Scaler(source.step, data.get(), layout, replicas).step();
  Figures& figures = source.figures;
  figures.measured.reset();
  if (data) {
    figures.notes.push_back(
        fmt::format("The data-parallel groups are those like {}, with the ranks {}. The step went "
                    "from {} to {} replicas.",
                    text::quote(data->name), text::format_ranks(data->members.front()),
                    layout.count, replicas));
  } else {
    figures.warnings.push_back(
        fmt::format("No group averages gradients, so the {} replicas are copies of the step that "
                    "exchange nothing. "
                    "In a step file, give such a group `kind: data`.",
                    replicas));
  }
  return source;
}

}  // namespace plait::replay
