#include "diagnose/diagnose.hpp"

#include <algorithm>
#include <array>

#include "core/base/arithmetic.hpp"
#include "core/base/progress.hpp"
#include "diagnose/checks.hpp"
#include "replay/profile/files/fields.hpp"

namespace plait::diagnose {
namespace {

using Check = Candidates (*)(const Context&);

constexpr std::array<Check, 6> fault_checks{find_slow_links,       find_unaligned_sizes,
                                            find_small_buffer,     find_slow_calls,
                                            find_unprofiled_waits, find_late_ranks};
constexpr std::array<Check, 4> improvement_checks{find_better_libraries, find_exposed_calls,
                                                  find_uneven_stages, find_idle_npus};

/// The part of the step that a finding must save. A faulty part is worth knowing of even if this
/// step hides it.
constexpr double least_saving = 0.01;

Settings with_variables_of(const Profile& profile, Settings settings) {
  if (settings.hccl_algo.empty()) settings.hccl_algo = profile.variable("HCCL_ALGO");
  if (settings.expansion_mode.empty())
    settings.expansion_mode = profile.variable("HCCL_OP_EXPANSION_MODE");
  if (const int size = replay::profile::whole_number(profile.variable("HCCL_BUFFSIZE")).value_or(0);
      size > 0 && !settings.buffer_size) {
    settings.buffer_size = size * MiB;
  }
  return settings;
}

Comparison comparison_of(const Profile& profile, const CallModel& model, const CallClass& kind) {
  const MeasuredCall& first = profile.calls[kind.calls.front()];
  Comparison sums{.group = profile.group_of(first).name,
                  .op = first.op(),
                  .ranks = profile.group_of(first).size(),
                  .bytes = first.bytes,
                  .calls = static_cast<int>(kind.calls.size())};
  for (const int index : kind.calls) {
    const MeasuredCall& call = profile.calls[index];
    Seconds waits = 0;
    for (const Part& part : call.parts) waits += part.wait;
    sums.wait += (waits / static_cast<double>(call.parts.size()) + call.absent_wait) / sums.calls;
    sums.predicted += model.predicted(index) / sums.calls;
  }
  sums.measured = kind.measured / sums.calls;
  sums.low = sums.predicted * kind.range.low;
  sums.high = sums.predicted * kind.range.high;
  return sums;
}

/// Adds the candidates that save enough of the step with these times, and returns their mends.
std::vector<Mend> add_findings(const Profile& profile, const Times& times, Candidates candidates,
                               std::vector<Finding>& findings) {
  std::vector<Mend> mends;
  const Seconds before = candidates.empty() ? 0 : step_time(profile, times);
  for (auto& [finding, mend] : candidates) {
    Times mended = times;
    mend(mended);
    finding.saved = std::max(0.0, before - step_time(profile, mended));
    if (finding.ranks.empty() && finding.saved < least_saving * before) continue;
    findings.push_back(std::move(finding));
    mends.push_back(std::move(mend));
  }
  return mends;
}

}  // namespace

std::string_view name(FindingKind kind) {
  constexpr std::array names{"late_rank",       "slow_link",        "slow_nic",
                             "unaligned_size",  "small_buffer",     "slow_calls",
                             "unprofiled_wait", "better_algorithm", "better_engine",
                             "not_overlapped",  "uneven_stages",    "idle_npus"};
  return names.at(static_cast<std::size_t>(kind));
}

Diagnosis diagnose(const Profile& profile, const Cluster& cluster, Settings settings,
                   const replay::Replay::Admit& admit) {
  const CallModel model(profile, cluster.healthy(), with_variables_of(profile, std::move(settings)),
                        admit);
  Diagnosis diagnosis{{}, {}, model.step()};
  for (const CallClass& kind : model.classes()) {
    diagnosis.comparisons.push_back(comparison_of(profile, model, kind));
  }

  const Times measured = measured_times(profile);
  Times repaired = measured;
  const Context context{profile, model, repaired};
  for (const Check check : fault_checks) {
    for (const Mend& mend : add_findings(profile, measured, check(context), diagnosis.findings)) {
      mend(repaired);
    }
  }
  for (const Check check : improvement_checks) {
    add_findings(profile, repaired, check(context), diagnosis.findings);
  }
  std::ranges::stable_sort(diagnosis.findings, std::greater(), [](const Finding& finding) {
    return std::pair(is_fault(finding.kind), finding.saved);
  });
  // A rank that holds nobody up is of interest only where no other fault is.
  const auto is_harmless = [&](const Finding& finding) {
    return finding.kind == FindingKind::late_rank && finding.saved < 0.001 * profile.measured;
  };
  if (std::vector<Finding>& all = diagnosis.findings; !all.empty()) {
    all.erase(std::remove_if(all.begin() + 1, all.end(), is_harmless), all.end());
  }
  return diagnosis;
}

}  // namespace plait::diagnose
