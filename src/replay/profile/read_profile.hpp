// Reads the output of Ascend's profiler as a workload. docs/profiles.md describes what is inferred.
#pragma once

#include <string>

#include "replay/profile/profile.hpp"
#include "replay/source.hpp"

namespace plait::replay {

/// Whether the path is a folder of profiles, one rank's folder, or one of the profiler's files.
bool is_profile(const std::string& path);

Source read_profile(const std::string& path, const SourceOptions& options);

namespace profile {

/// The first half of `read_profile`.
Profile load_profile(const std::string& path, const SourceOptions& options);

/// The second half. The step has one collective action for each call, in their order. For a call of
/// unknown size that is a barrier, and for one of a single rank there is none.
Step step_of(const Profile& profile);
Figures figures_of(const Profile& profile);

}  // namespace profile
}  // namespace plait::replay
