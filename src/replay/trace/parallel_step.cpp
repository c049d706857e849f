#include "replay/trace/parallel_step.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/file.hpp"
#include "service/arguments.hpp"
#include "service/groups.hpp"
#include "service/sizes.hpp"

namespace plait::replay {
namespace {

/// Beyond so many calls over all groups, those that the ranks wait for are folded.
constexpr double most_unfolded_calls = 200'000;
constexpr const char* before_aside = "gradients ready";

}  // namespace

ParallelStep::ParallelStep(const Degrees& degrees, const SourceOptions& options,
                           const std::string& file)
    : degrees_(degrees),
      step_{.file = file},
      takes_all_ranks_(!options.data && degrees.ranks == 0) {
  const auto fail = [&](const std::string& cause) { text::fail_at(file, 0, cause); };
  const std::int64_t replica = std::int64_t{degrees.tensor} * degrees.pipeline;
  std::int64_t ranks = takes_all_ranks_ ? options.ranks : degrees.ranks;
  if (options.data) ranks = replica * *options.data;
  if (ranks == 0) fail("the workload states no number of NPUs; give a topology with -t, or --data");
  if (ranks > most_ranks)
    fail(fmt::format("{} ranks are more than the limit of {}", ranks, most_ranks));
  if (ranks % (replica * degrees.expert) != 0) {
    fail(
        fmt::format("{} ranks do not divide by its degrees of parallelism: tensor {}, expert {} "
                    "and pipeline {}",
                    ranks, degrees.tensor, degrees.expert, degrees.pipeline));
  }
  step_.ranks = static_cast<int>(ranks);
}

const std::shared_ptr<const Groups>& ParallelStep::groups_of(Group group) {
  std::shared_ptr<const Groups>& known = groups_[group];
  if (known) return known;
  const auto [tensor, expert, pipeline, stated] = degrees_;
  const int stage = step_.ranks / pipeline;
  const auto make = [&](const char* name, int size, int stride) {
    known = std::make_shared<const Groups>(Groups{name, tile_groups(step_.ranks, size, stride)});
  };
  switch (group) {
    case Group::all: make("all", step_.ranks, 1); break;
    case Group::tensor: make("tensor", tensor, 1); break;
    case Group::expert: make("expert", expert, tensor); break;
    case Group::expert_tensor: make("expert and tensor", expert * tensor, 1); break;
    case Group::data: make("data", stage / tensor, tensor); break;
    case Group::expert_data:
      make("data of experts", stage / (tensor * expert), tensor * expert);
      break;
    case Group::pipeline: make("pipeline", pipeline, stage); break;
  }
  return known;
}

void ParallelStep::write_compute(bool is_awaited) {
  if (unwritten_compute_ == 0 && !is_awaited) return;
  Action action{.stream = "main",
                .groups = groups_of(Group::all),
                .compute = std::exchange(unwritten_compute_, 0)};
  if (is_awaited) action.names = {before_aside};
  step_.actions.push_back(std::make_shared<const Action>(std::move(action)));
}

void ParallelStep::idle(Seconds time) {
  write_compute(false);
  step_.actions.push_back(std::make_shared<const Action>(
      Action{.stream = "main", .groups = groups_of(Group::all), .compute = time, .idle = true}));
}

void ParallelStep::write_call(const Collective& collective, Group group, Action action) {
  if (size_of(group) == 1) return;
  write_compute(!action.after.empty());
  action.groups = groups_of(group);
  action.collective = with_error_prefix(fmt::format("{}:{}", step_.file, action.line),
                                        [&] { return pool_.share(collective, size_of(group)); });
  step_.actions.push_back(std::make_shared<const Action>(std::move(action)));
}

void ParallelStep::call(Op op, Bytes bytes, Group group, int line) {
  write_call(with_size({.op = op, .type = DataType::bf16}, bytes, size_of(group)), group,
             {.stream = "main", .line = line});
}

void ParallelStep::call_aside(Op op, Bytes bytes, Group group, int line) {
  write_call(with_size({.op = op, .type = DataType::bf16}, bytes, size_of(group)), group,
             {.stream = "gradients", .after = {before_aside}, .line = line});
}

void ParallelStep::send_along_pipeline(Bytes bytes, bool forward, int times, int line) {
  Collective sends{.op = Op::batch_sendrecv, .type = DataType::bf16};
  for (Rank stage = 1; stage < degrees_.pipeline; ++stage) {
    sends.messages.push_back({forward ? stage - 1 : stage, forward ? stage : stage - 1, bytes / 2});
  }
  Action action{.stream = "main", .line = line};
  if (times > 1) action.folded = Folded{times};
  write_call(sends, Group::pipeline, std::move(action));
}

Source ParallelStep::finish(Figures figures) && {
  write_compute(step_.actions.empty());
  double calls = 0;
  for (const auto& action : step_.actions) {
    if (action->collective) calls += static_cast<double>(action->groups->members.size());
  }
  if (calls > most_unfolded_calls) {
    for (auto& action : step_.actions) {
      if (!action->collective || action->folded || action->stream != "main") continue;
      const auto copy = std::make_shared<Action>(*action);
      copy->folded.emplace();
      action = copy;
    }
    figures.notes.emplace_back(
        "The calls that ranks wait for are folded, so they do not contend with the gradients' "
        "calls.");
  }
  if (takes_all_ranks_) {
    figures.notes.push_back(
        fmt::format("The workload states no number of NPUs, so it takes {}.", step_.ranks));
  }
  return {std::move(step_), std::move(figures), true};
}

}  // namespace plait::replay
