// Finds time that the job's own schedule wastes: calls that nothing hides, pipeline stages of
// unequal length, and NPUs that wait for their hosts.
#include <fmt/core.h>

#include <algorithm>

#include "core/fabric/call.hpp"
#include "diagnose/checks.hpp"

namespace plait::diagnose {
namespace {

using replay::Parallelism;

Seconds mean_of(const Times& times, Seconds Event::* part) {
  Seconds total = 0;
  for (const auto& [rank, timeline] : times.timelines) total += total_of(timeline, part);
  return total / static_cast<double>(times.timelines.size());
}

std::string overlap_remedy(Parallelism kind) {
  switch (kind) {
    case Parallelism::data:
      return "Reduce gradients during the backward pass, and gather parameters during the forward "
             "pass: in Megatron, --overlap-grad-reduce and --overlap-param-gather. With DDP or "
             "FSDP, "
             "use smaller buckets or prefetching.";
    case Parallelism::tensor:
      return "Fuse these calls with their matrix products: in MindSpeed, --use-ascend-mc2 or "
             "--use-ascend-coc, with --sequence-parallel.";
    case Parallelism::expert:
      return "Overlap the exchange of tokens with the experts' compute: in MindSpeed, "
             "--moe-alltoall-overlap-comm.";
    default:
      return "Issue these calls with async_op=True, and wait for them only where their results are "
             "used.";
  }
}

}  // namespace

Candidates find_exposed_calls(const Context& context) {
  const Profile& profile = context.profile;
  std::map<Parallelism, std::vector<int>> by_kind;
  for (int call = 0; call < std::ssize(profile.calls); ++call) {
    const Parallelism kind = profile.group_of(profile.calls[call]).kind;
    if (kind != Parallelism::pipeline && kind != Parallelism::other && profile.is_blocking(call)) {
      by_kind[kind].push_back(call);
    }
  }
  const auto ranks = static_cast<double>(profile.timelines.size());
  const ComputeModel& product = context.model.cluster().product().compute;
  const Seconds compute = mean_of(context.times, &Event::compute);
  // Where the profile does not say which calls were overlapped, it may have been any of these.
  Seconds overlapped = 0;
  for (const auto& [rank, timeline] : profile.timelines)
    overlapped += timeline.unplaced_overlap / ranks;
  Candidates candidates;
  for (const auto& [kind, calls] : by_kind) {
    Seconds exposed = 0;
    for (const int call : calls) {
      exposed +=
          context.times.own[call] * static_cast<double>(profile.calls[call].parts.size()) / ranks;
    }
    exposed -= overlapped;
    // A call depends on some of the compute, so only about half is free to hide it.
    const double efficiency =
        kind == Parallelism::tensor ? product.fused_overlap : product.stream_overlap;
    const Seconds hidden = std::min(exposed, compute / 2) * efficiency;
    if (hidden <= 0) continue;
    CallSavings savings;
    for (const int call : calls)
      savings[call] = context.times.own[call] * hidden / (exposed + overlapped);
    candidates.push_back(
        {{FindingKind::not_overlapped,
          fmt::format("calls on {}", name(kind)),
          {},
          fmt::format(
              "A rank spent {} in these calls while it computed nothing, and computed for {} at "
              "other times. That could hide up to {} of them.",
              time_text(exposed), time_text(compute), time_text(hidden)),
          overlap_remedy(kind)},
         shortening(std::move(savings))});
  }
  return candidates;
}

Candidates find_uneven_stages(const Context& context) {
  std::map<int, std::vector<Rank>> stages;
  for (const auto& [rank, stage] : pipeline_stages(context.profile)) stages[stage].push_back(rank);
  std::map<int, Seconds> computes;
  Seconds mean = 0;
  for (const auto& [stage, ranks] : stages) {
    for (const Rank rank : ranks) {
      computes[stage] += total_of(context.times.timelines.at(rank), &Event::compute) /
                         static_cast<double>(ranks.size());
    }
    mean += computes[stage] / static_cast<double>(stages.size());
  }
  const auto [least, most] =
      std::ranges::minmax_element(computes, {}, &std::pair<const int, Seconds>::second);
  if (least->second == 0 || most->second < 1.1 * mean) return {};
  const Finding finding{FindingKind::uneven_stages,
                        fmt::format("pipeline stage {}", most->first),
                        {},
                        fmt::format("This stage, on {}, computed for {}, and stage {} for {}.",
                                    describe_ranks(stages[most->first]), time_text(most->second),
                                    least->first, time_text(least->second)),
                        "If the stage has more to do, as the last has with the output layer, give "
                        "it fewer layers: in "
                        "MindSpeed, --num-layer-list. If not, its NPUs are slow."};
  return {{finding, [stages, computes, mean](Times& times) {
             for (const auto& [stage, ranks] : stages) {
               for (const Rank rank : ranks) {
                 for (Event& event : times.timelines.at(rank).events)
                   event.compute *= mean / computes.at(stage);
               }
             }
           }}};
}

Candidates find_idle_npus(const Context& context) {
  // Short gaps between kernels are normal.
  constexpr double usual_share = 0.1;
  const Seconds idle = mean_of(context.times, &Event::idle);
  const Seconds compute = mean_of(context.times, &Event::compute);
  if (idle <= usual_share * compute || idle <= usual_share * context.profile.measured) return {};
  const double kept = usual_share * compute / idle;
  const Finding finding{
      FindingKind::idle_npus,
      "the hosts",
      {},
      fmt::format(
          "Outside its calls, an NPU computed for {} and was idle for {}, waiting for its host.",
          time_text(compute), time_text(idle)),
      "Profiling slows the host, so first compare with a step that was not profiled. Then look in "
      "the "
      "trace for calls that synchronise, such as item(), and for runs of small kernels; "
      "TASK_QUEUE_ENABLE=2 and CPU_AFFINITY_CONF make launches quicker."};
  return {{finding, [kept](Times& times) {
             for (auto& [rank, timeline] : times.timelines) {
               for (Event& event : timeline.events) event.idle *= kept;
             }
           }}};
}

}  // namespace plait::diagnose
