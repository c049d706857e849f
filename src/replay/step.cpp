#include "replay/step.hpp"

#include <numeric>
#include <utility>

#include "core/text/words.hpp"
#include "service/sizes.hpp"

namespace plait::replay {

std::string_view name(Parallelism parallelism) {
  constexpr std::array names{"tensor", "context", "expert", "data", "pipeline", "other"};
  return names.at(static_cast<std::size_t>(parallelism));
}

Parallelism parallelism_named(std::string_view group) {
  using enum Parallelism;
  static const std::map<std::string, Parallelism> words{
      {"tensor", tensor},     {"tp", tensor},   {"context", context},  {"cp", context},
      {"expert", expert},     {"ep", expert},   {"experts", expert},   {"data", data},
      {"dp", data},           {"fsdp", data},   {"replicas", data},    {"edp", data},
      {"pipeline", pipeline}, {"pp", pipeline}, {"forward", pipeline}, {"backward", pipeline}};
  const std::string lower = text::lower(group);
  const auto found =
      words.find(lower.substr(0, lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz")));
  return found == words.end() ? other : found->second;
}

std::optional<Step> unfolded(const Step& step, double most_calls) {
  double calls = 0;
  for (const auto& action : step.actions) {
    if (action->folded)
      calls += action->folded->calls * static_cast<double>(action->groups->members.size());
  }
  if (calls > most_calls) return std::nullopt;
  Step result{.ranks = step.ranks, .file = step.file};
  for (const auto& action : step.actions) {
    if (!action->folded) {
      result.actions.push_back(action);
      continue;
    }
    Action call = *action;
    call.folded.reset();
    // Naming each call is as good as naming the last, and waiting again costs no time.
    result.actions.insert(result.actions.end(), action->folded->calls,
                          std::make_shared<const Action>(std::move(call)));
  }
  return result;
}

Bytes whole_bytes(const Collective& collective, int ranks) {
  const Op op = collective.op;
  Count elements = collective.count;
  if (!collective.counts.empty()) {
    const std::size_t senders = collective.counts.size() / ranks;
    elements =
        std::accumulate(collective.counts.begin(), collective.counts.end(), Count{0}) / senders;
  } else if (op == Op::allgather || op == Op::reduce_scatter || op == Op::scatter ||
             op == Op::alltoall) {
    elements *= ranks;
  }
  return elements * size_of(collective.type);
}

std::shared_ptr<const Collective> CollectivePool::share(Collective collective, int ranks) {
  const auto& [op, count, type, reduction, root, counts, messages] = collective;
  std::vector<Count> key{
      static_cast<Count>(ranks), static_cast<Count>(op),        count,
      static_cast<Count>(type),  static_cast<Count>(reduction), static_cast<Count>(root)};
  key.insert(key.end(), counts.begin(), counts.end());
  for (const Message& message : messages) {
    key.insert(key.end(),
               {static_cast<Count>(message.from), static_cast<Count>(message.to), message.count});
  }
  std::shared_ptr<const Collective>& known = known_[std::move(key)];
  if (!known) {
    calls_of(collective, ranks);
    known = std::make_shared<const Collective>(std::move(collective));
  }
  return known;
}

}  // namespace plait::replay
