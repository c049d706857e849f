// The checks that make findings. Each says how mending its finding would change the step's times,
// and `diagnose` works out what that saves.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "diagnose/call_model.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/step_time.hpp"

namespace plait::diagnose {

using replay::profile::describe_ranks;
using replay::profile::Event;
using replay::profile::lower_median;
using replay::profile::MeasuredCall;
using replay::profile::Part;
using replay::profile::SizeBasis;
using replay::profile::Timeline;

/// Which flows a hash puts on one uplink is chance, and it rarely puts more than this many there.
/// So under ECMP, healthy traffic may be this many times as slow as on an idle network.
inline constexpr double most_collisions = 5;

using Mend = std::function<void(Times&)>;

struct Candidate {
  Finding finding;
  Mend mend;
};
using Candidates = std::vector<Candidate>;

struct Context {
  const Profile& profile;
  const CallModel& model;
  /// With the faults that earlier checks found mended, so that no time is explained twice.
  const Times& times;
};

// Faults, in the order in which they are checked.
Candidates find_slow_links(const Context& context);
Candidates find_unaligned_sizes(const Context& context);
Candidates find_small_buffer(const Context& context);
Candidates find_slow_calls(const Context& context);
Candidates find_unprofiled_waits(const Context& context);
Candidates find_late_ranks(const Context& context);

// Improvements.
Candidates find_better_libraries(const Context& context);
Candidates find_exposed_calls(const Context& context);
Candidates find_uneven_stages(const Context& context);
Candidates find_idle_npus(const Context& context);

/// By a call's index, how much shorter it would be.
using CallSavings = std::map<int, Seconds>;
Mend shortening(CallSavings savings);

/// By the time that was lost, the most first.
using CandidatesByLoss = std::multimap<Seconds, Candidate, std::greater<>>;
/// The first few. Each costs a pass through the step, and more would not be read.
Candidates worst_of(CandidatesByLoss candidates);

/// Whether the size of the class's calls is known to the byte, and gives shares that the product
/// moves slowly.
bool is_unaligned(const Context& context, const CallClass& kind);

/// The sum of `compute` or of `idle` over a rank's events.
Seconds total_of(const Timeline& timeline, Seconds Event::* part);

/// Each profiled rank's place among the ranks with which it exchanges messages, directly or not.
std::map<Rank, int> pipeline_stages(const Profile& profile);

/// As "allgather of 160 MiB on tensor".
std::string describe_call(const Profile& profile, int call);
/// To three digits, as "1.25 ms" and "160 MiB".
std::string time_text(Seconds time);
std::string size_text(double bytes);

}  // namespace plait::diagnose
