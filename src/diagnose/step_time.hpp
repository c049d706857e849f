// The length of a profiled step if some of its parts took other times. Unchanged, they give back
// the measured step, so a saving owes nothing to the model's error elsewhere.
#pragma once

#include <map>
#include <vector>

#include "replay/profile/profile.hpp"

namespace plait::diagnose {

struct Times {
  /// For each of the profile's calls.
  std::vector<Seconds> own;
  std::vector<Seconds> absent_wait;
  std::map<Rank, replay::profile::Timeline> timelines;
};

Times measured_times(const replay::profile::Profile& profile);
Seconds step_time(const replay::profile::Profile& profile, const Times& times);

}  // namespace plait::diagnose
