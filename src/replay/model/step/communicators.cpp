#include "replay/model/step/communicators.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/base/arithmetic.hpp"
#include "plait/error.hpp"

namespace plait::replay::model {
namespace {

constexpr int all_stages = -1;
/// Megatron pads its buckets to a multiple of so many elements, and experts get whole tokens. A
/// share that is not aligned would be slower than the real one.
constexpr Count padding = 128;
constexpr double most_elements = 1e13;
/// A skewed exchange has a count for each pair of ranks.
constexpr int largest_skewed_group = 1024;

Count whole_count(double elements) {
  if (elements > most_elements) throw InputError("a collective would have over 1e13 elements");
  return static_cast<Count>(std::ceil(elements));
}

/// The first member is the busy one.
std::vector<Count> skewed_counts(const GroupCall& call) {
  const int size = call.group.size;
  if (size > largest_skewed_group) {
    throw InputError(fmt::format("skewed routing is limited to {} ranks", largest_skewed_group));
  }
  const double mean = call.elements / size;
  const Count busy = whole_count(mean * call.skew);
  const Count other = whole_count(mean * (size - call.skew) / (size - 1));
  std::vector<Count> counts;
  for (int sender = 0; sender < size; ++sender) {
    for (int receiver = 0; receiver < size; ++receiver) {
      counts.push_back((call.returns ? sender : receiver) == 0 ? busy : other);
    }
  }
  return counts;
}

Collective collective_of(const GroupCall& call) {
  const int size = call.group.size;
  Collective collective{.op = call.op, .type = call.type};
  if (call.op == Op::alltoallv) {
    collective.counts = skewed_counts(call);
  } else if (call.op == Op::batch_sendrecv) {
    for (Rank rank = 0; rank < size; ++rank) {
      collective.messages.push_back({rank, (rank + 1) % size, whole_count(call.elements)});
    }
  } else {
    const bool has_shares = call.op != Op::allreduce && call.op != Op::sendrecv;
    collective.count = whole_count(call.elements / (has_shares ? size : 1));
    if (collective.count > padding * padding)
      collective.count = round_up(collective.count, padding);
  }
  return collective;
}

}  // namespace

const Communicators::SharedGroups& Communicators::groups_of(int stage, const GroupShape& shape) {
  if (layout_.pipeline == 1) stage = all_stages;
  SharedGroups& known = groups_[{stage, shape}];
  if (known) return known;
  const bool is_all = stage == all_stages;
  const Rank first = is_all ? 0 : stage * layout_.stage_ranks();
  const int ranks = is_all ? layout_.ranks() : layout_.stage_ranks();
  const int span = shape.stride * shape.size;
  Groups groups{is_all ? std::string(shape.name) : fmt::format("{}{}", shape.name, stage),
                std::vector<std::vector<Rank>>(ranks / shape.size), shape.kind};
  for (int rank = 0; rank < ranks; ++rank) {
    groups.members[rank / span * shape.stride + rank % shape.stride].push_back(first + rank);
  }
  return known = std::make_shared<const Groups>(std::move(groups));
}

const Communicators::SharedGroups& Communicators::pairs_of(
    std::string_view name, const std::vector<std::pair<int, int>>& stages) {
  SharedGroups& known = pairs_[{name, stages}];
  if (known) return known;
  Groups groups{fmt::format("{}{}{}", name, stages.front().first, stages.size() > 1 ? "_on" : ""),
                {},
                Parallelism::pipeline};
  const int ranks = layout_.stage_ranks();
  for (const auto& [from, to] : stages) {
    for (int peer = 0; peer < ranks; ++peer) {
      groups.members.push_back({from * ranks + peer, to * ranks + peer});
    }
  }
  return known = std::make_shared<const Groups>(std::move(groups));
}

Action Communicators::folded(const SharedGroups& own, const SharedGroups& all,
                             const GroupCall& call, int count) {
  return {.stream = "main",
          .groups = own,
          .collective = collectives_.share(collective_of(call), call.group.size),
          .folded = Folded{.calls = count, .at_once = all == own ? nullptr : all}};
}

Action Communicators::compute(int stage, Seconds time) {
  const GroupShape whole{"stage", Parallelism::other, 1, layout_.stage_ranks()};
  return {.stream = "main", .groups = groups_of(stage, whole), .compute = time};
}

Action Communicators::calls(int stage, const GroupCall& call, int count) {
  return folded(groups_of(stage, call.group), groups_of(all_stages, call.group), call, count);
}

Action Communicators::between(int from, int to, std::string_view name, Op op, double elements,
                              DataType type) {
  // No rank may be in two groups, so only every second pair of neighbours sends at once.
  std::vector<std::pair<int, int>> at_once{{from, to}};
  if (std::abs(to - from) == 1) {
    at_once.clear();
    for (int lower = std::min(from, to) % 2; lower + 1 < layout_.pipeline; lower += 2) {
      at_once.emplace_back(from < to ? lower : lower + 1, from < to ? lower + 1 : lower);
    }
  }
  return folded(pairs_of(name, {{from, to}}), pairs_of(name, at_once),
                {{.size = 2}, op, elements, type}, 1);
}

Action Communicators::across_stages() {
  const GroupShape peers{"pipeline", Parallelism::pipeline, layout_.stage_ranks(),
                         layout_.pipeline};
  return calls(all_stages, {peers, Op::allreduce, 1, DataType::fp32}, 1);
}

}  // namespace plait::replay::model
