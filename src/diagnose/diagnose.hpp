// Holds a profiled step against its prediction, and says what would make it shorter.
// docs/profiles.md describes each kind of finding.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "replay/profile/profile.hpp"
#include "replay/replay.hpp"

namespace plait::diagnose {

using replay::profile::Profile;

enum class FindingKind : std::uint8_t {
  // Faults: the step is slower than this job should be on this cluster.
  late_rank,
  slow_link,
  slow_nic,
  unaligned_size,
  small_buffer,
  slow_calls,
  unprofiled_wait,
  // Improvements: the job could be set up better.
  better_algorithm,
  better_engine,
  not_overlapped,
  uneven_stages,
  idle_npus,
};

std::string_view name(FindingKind kind);
constexpr bool is_fault(FindingKind kind) { return kind < FindingKind::better_algorithm; }

struct Finding {
  FindingKind kind = FindingKind::slow_calls;
  /// As "rank 3", "link 0-1", "nic 9" or "allgather on data".
  std::string subject;
  /// Those whose NPU, link or NIC is at fault. Empty if no part is.
  std::vector<Rank> ranks;
  /// Whole sentences.
  std::string evidence;
  std::string remedy;
  /// How much shorter the step would be. For a fault, that is if it alone were mended. For an
  /// improvement, it is once all faults have been.
  Seconds saved = 0;
};

/// The calls of one operator and size on one kind of group.
struct Comparison {
  std::string group;
  Op op = Op::allreduce;
  int ranks = 0;
  Bytes bytes = 0;
  int calls = 0;
  /// Means over the calls. The measured time leaves out the wait for late members.
  Seconds measured = 0;
  Seconds wait = 0;
  Seconds predicted = 0;
  Seconds low = 0;
  Seconds high = 0;
};

struct Diagnosis {
  /// The faults and then the improvements, each by the time saved.
  std::vector<Finding> findings;
  /// Those that took longest in all come first.
  std::vector<Comparison> comparisons;
  /// The step with its measured work and predicted collectives.
  replay::StepTimes predicted;
};

/// The prediction is for the cluster without its faults. `settings` are those under which the job
/// ran; what they leave open is taken from the profile. Throws InputError.
Diagnosis diagnose(const Profile& profile, const Cluster& cluster, Settings settings,
                   const replay::Replay::Admit& admit = {});

}  // namespace plait::diagnose
