// Finds the files of a profile, and joins what they state.
#pragma once

#include <string>

#include "replay/profile/files/records.hpp"

namespace plait::replay::profile {

/// Whether the path is a file of the profiler, or a folder with one somewhere below it.
bool has_profile_files(const std::string& path);

/// Reads a folder of ranks' folders, one rank's folder, or cluster output. A single file stands for
/// the folder that it is in, unless it has been renamed. No record of the result is of `own_rank`.
/// Throws InputError.
Records read_folders(const std::string& path);

/// Adds what another file says of the same ranks. What `records` has already stays.
void complete(Records& records, Records more);

}  // namespace plait::replay::profile
