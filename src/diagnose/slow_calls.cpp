// Explains calls that took longer than the model's range allows, though no one link was slow.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "core/text/units.hpp"
#include "diagnose/checks.hpp"
#include "service/sizes.hpp"

namespace plait::diagnose {
namespace {

/// Where the cause itself shows in the profile, the model need not be sure of the whole time. It
/// must still tell the two cases apart by more than the error of its measured long calls.
constexpr double margin_of_a_seen_cause = 1.15;

const MeasuredCall& first_of(const Context& context, const CallClass& kind) {
  return context.profile.calls[kind.calls.front()];
}

Seconds median_time(const Context& context, const CallClass& kind) {
  std::vector<double> times;
  times.reserve(kind.calls.size());
  for (const int call : kind.calls) times.push_back(context.times.own[call]);
  return lower_median(std::move(times));
}

/// Adds what the class's calls would gain if each took `mended`, but no more than `most`.
void add_savings(const Context& context, const CallClass& kind, Seconds mended, Seconds most,
                 CallSavings& savings) {
  for (const int call : kind.calls) {
    savings[call] = std::clamp(context.times.own[call] - mended, 0.0, most);
  }
}

/// The next size at which each rank's share is a multiple of the alignment.
Bytes aligned_size(const Context& context, const MeasuredCall& call) {
  const Bytes alignment = context.model.cluster().product().limits.alignment;
  return round_up(call.bytes,
                  std::max<Bytes>(alignment, 512) * context.profile.group_of(call).size());
}

double largest_transfer(const MeasuredCall& call) {
  double largest = 0;
  for (const Part& part : call.parts) {
    largest = std::max({largest, part.record.sdma.largest, part.record.rdma.largest});
  }
  return largest;
}

double largest_transfer(const Plan& plan) {
  Bytes largest = 0;
  job_of(plan, plan.groups.front()).schedule(0).for_each_task([&](const Task& task) {
    if (writes_remote(task.verb) || reads_remote(task.verb))
      largest = std::max(largest, task.from.length);
  });
  return static_cast<double>(largest);
}

Settings with_buffer(Settings settings, Bytes size) {
  settings.buffer_size = size;
  return settings;
}

/// The profiler does not save HCCL_BUFFSIZE, but a call that exceeds it goes in rounds. Returns the
/// least size at which the model's transfers are as long as those of the class.
Bytes buffer_shown_by(const Context& context, const CallClass& kind, Bytes usual) {
  const double seen = largest_transfer(first_of(context, kind));
  const auto is_enough = [&](Bytes size) {
    const auto plan = context.model.plan(kind, with_buffer(context.model.settings(), size));
    return !plan || largest_transfer(*plan) >= 0.98 * seen;
  };
  Bytes low = 1;
  for (Bytes high = usual / MiB; low < high;) {
    const Bytes middle = (low + high) / 2;
    if (is_enough(middle * MiB)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low * MiB;
}

/// The class with the largest calls that go through the buffer, or null.
const CallClass* largest_buffered(const Context& context) {
  const CallClass* largest = nullptr;
  for (const CallClass& kind : context.model.classes()) {
    const MeasuredCall& call = first_of(context, kind);
    const bool has_even_rounds = call.op() == Op::allreduce || call.op() == Op::allgather ||
                                 call.op() == Op::reduce_scatter || call.op() == Op::alltoall;
    if (has_even_rounds && largest_transfer(call) > 0 &&
        (largest == nullptr || call.bytes > first_of(context, *largest).bytes)) {
      largest = &kind;
    }
  }
  return largest;
}

/// Unlike the own time, it does not depend on the ranks' clocks.
Seconds least_duration(const MeasuredCall& call) {
  Seconds least = never;
  for (const Part& part : call.parts) least = std::min(least, part.record.duration);
  return least;
}

Seconds longest_healthy(const Context& context, int call, const CallClass& kind) {
  const CallModel& model = context.model;
  const std::vector<Rank>& members = context.profile.group_of(context.profile.calls[call]).members;
  const Seconds by_range =
      model.predicted(call) * std::max(kind.range.high, margin_of_a_seen_cause);
  if (!is_hashed(model.cluster(), members)) return by_range;
  return std::max(by_range, model.alone(kind) * most_collisions);
}

}  // namespace

bool is_unaligned(const Context& context, const CallClass& kind) {
  const MeasuredCall& call = first_of(context, kind);
  if (call.basis < SizeBasis::transfers || is_point_to_point(call.op())) return false;
  const std::optional<Plan> plan = context.model.plan(kind, context.model.settings());
  return plan && has_long_unaligned_shares(plan->groups.front());
}

Candidates find_unaligned_sizes(const Context& context) {
  const CallModel& model = context.model;
  std::map<std::string, std::pair<Finding, CallSavings>> by_subject;
  for (const CallClass& kind : model.classes()) {
    if (!is_unaligned(context, kind)) continue;
    const MeasuredCall& call = first_of(context, kind);
    const replay::profile::Group& group = context.profile.group_of(call);
    const Bytes size = aligned_size(context, call);
    const Collective padded = with_size(call.collective, size, group.size());
    const Seconds aligned = model.time(kind, model.settings(), &padded).value_or(never);
    const Seconds measured = median_time(context, kind);
    if (measured <= aligned * margin_of_a_seen_cause) continue;
    const std::string subject = fmt::format("{} on {}", name(call.op()), group.name);
    const Finding finding{
        FindingKind::unaligned_size,
        subject,
        {},
        fmt::format(
            "In the {}, each rank's share is {} bytes, which is no multiple of {}. It took {}, "
            "and is predicted to take {} when aligned.",
            describe_call(context.profile, kind.calls.front()), call.bytes / group.size(),
            model.cluster().product().limits.alignment, time_text(measured), time_text(aligned)),
        fmt::format("Pad the buffer from {} to {} bytes, so that each share is aligned.",
                    call.bytes, size)};
    add_savings(context, kind, aligned, never,
                by_subject.try_emplace(subject, finding, CallSavings{}).first->second.second);
  }
  Candidates candidates;
  for (auto& [subject, found] : by_subject) {
    candidates.push_back({std::move(found.first), shortening(std::move(found.second))});
  }
  return candidates;
}

Candidates find_small_buffer(const Context& context) {
  const CallModel& model = context.model;
  const Bytes usual = model.cluster().product().limits.scratch / 2;
  const CallClass* const largest = largest_buffered(context);
  const std::optional<Bytes> stated = model.settings().buffer_size;
  if (!traits_of(model.cluster().product().chip).is_real || (!stated && largest == nullptr))
    return {};
  const Bytes size = stated ? *stated : buffer_shown_by(context, *largest, usual);
  if (size > usual / 2) return {};

  CallSavings savings;
  std::string example;
  for (const CallClass& kind : model.classes()) {
    if (first_of(context, kind).bytes <= size) continue;
    const Seconds small = model.time(kind, with_buffer(model.settings(), size)).value_or(0);
    const Seconds large = model.time(kind, with_buffer(model.settings(), usual)).value_or(never);
    const Seconds measured = median_time(context, kind);
    if (std::min(small, measured) <= large * margin_of_a_seen_cause) continue;
    add_savings(context, kind, large, small - large, savings);
    if (!example.empty()) continue;
    example = fmt::format(
        "The {} took {}. It is predicted to take {} with that buffer, and {} with {} MiB.",
        describe_call(context.profile, kind.calls.front()), time_text(measured), time_text(small),
        time_text(large), usual / MiB);
  }
  if (savings.empty()) return {};
  const std::string cause =
      stated ? fmt::format("HCCL_BUFFSIZE is {} MiB, so large calls go in many rounds.", size / MiB)
             : fmt::format(
                   "The {} went in transfers of at most {}, as it does with an HCCL_BUFFSIZE "
                   "of about {} MiB.",
                   describe_call(context.profile, largest->calls.front()),
                   size_text(largest_transfer(first_of(context, *largest))), size / MiB);
  return {
      {{FindingKind::small_buffer,
        "HCCL_BUFFSIZE",
        {},
        cause + " " + example,
        fmt::format("Set HCCL_BUFFSIZE={}. Each communicator then takes {} MiB of an NPU's memory.",
                    usual / MiB, 2 * usual / MiB)},
       shortening(std::move(savings))}};
}

Candidates find_slow_calls(const Context& context) {
  const Profile& profile = context.profile;
  const CallModel& model = context.model;
  // For each kind of group: the savings, and the call that lost most.
  std::map<std::string, std::pair<CallSavings, int>> by_group;
  for (int call = 0; call < std::ssize(profile.calls); ++call) {
    const CallClass* const kind = model.class_of(call);
    const MeasuredCall& measured = profile.calls[call];
    // Another finding explains a call that it has shortened. In one that is not whole, a wait for a
    // rank that was not profiled may look the same.
    if (kind == nullptr || context.times.own[call] < measured.own || !profile.is_whole(measured) ||
        least_duration(measured) <= longest_healthy(context, call, *kind)) {
      continue;
    }
    auto& [savings, worst] =
        by_group.try_emplace(profile.group_of(measured).name, CallSavings{}, call).first->second;
    savings[call] = measured.own - model.predicted(call);
    if (savings[call] > savings[worst]) worst = call;
  }
  Candidates candidates;
  for (auto& [group, found] : by_group) {
    auto& [savings, worst] = found;
    const Seconds predicted = model.predicted(worst);
    Finding finding{
        FindingKind::slow_calls,
        "calls on " + group,
        {},
        fmt::format(
            "{} took longer than the model's range allows, though no link was slower than the "
            "others. The worst, the {} among {}, took {} against a predicted {}, or at most {}.",
            savings.size() == 1 ? "One call" : fmt::format("{} calls", savings.size()),
            describe_call(profile, worst),
            describe_ranks(profile.group_of(profile.calls[worst]).members),
            time_text(profile.calls[worst].own), time_text(predicted),
            time_text(predicted * model.class_of(worst)->range.high)),
        fmt::format(
            "{}Check that the topology describes this cluster, and that the job's HCCL variables "
            "are given here too, as by --buffsize. If hccl_test is as slow, all these links are, "
            "and `plait calibrate` fits the topology to them.",
            !profile.is_blocking(worst) ? "It ran beside other work, which can slow it. " : "")};
    candidates.push_back({std::move(finding), shortening(std::move(savings))});
  }
  return candidates;
}

Candidates find_unprofiled_waits(const Context& context) {
  const Profile& profile = context.profile;
  std::vector<int> calls;
  Seconds total = 0;
  for (int index = 0; index < std::ssize(profile.calls); ++index) {
    const MeasuredCall& call = profile.calls[index];
    const CallClass* const kind = context.model.class_of(index);
    // Stages of a pipeline wait for each other by design.
    if (kind == nullptr || is_point_to_point(call.op()) ||
        call.absent_wait <= context.model.predicted(index) * kind->range.high) {
      continue;
    }
    calls.push_back(index);
    total += call.absent_wait;
  }
  if (calls.empty()) return {};
  const int worst =
      std::ranges::max(calls, {}, [&](int call) { return profile.calls[call].absent_wait; });
  std::vector<Rank> absent = profile.group_of(profile.calls[worst]).members;
  std::erase_if(absent, [&](Rank rank) {
    return std::ranges::binary_search(profile.calls[worst].parts, rank, {}, &Part::rank);
  });
  const Finding finding{
      FindingKind::unprofiled_wait,
      "ranks that were not profiled",
      {},
      fmt::format("All profiled ranks waited, for {} in {} of the calls. The longest wait was {}, "
                  "for {}, in "
                  "the {}, whose own time was about {}.",
                  time_text(total), calls.size(), time_text(profile.calls[worst].absent_wait),
                  (absent.size() > 1 ? "one of " : "") + describe_ranks(absent),
                  describe_call(profile, worst), time_text(profile.calls[worst].own)),
      "Profile all ranks, and diagnose again. Only then can a late rank be told from a pipeline "
      "stage "
      "that has more to do."};
  return {{finding, [calls](Times& times) {
             for (const int call : calls) times.absent_wait[call] = 0;
           }}};
}

}  // namespace plait::diagnose
