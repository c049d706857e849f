// Finds the files that are installed beside Plait's libraries.
#pragma once

#include <filesystem>
#include <string_view>

namespace plait::sim {

/// Looks in the folder of the library or program that holds this code, and in the `lib` folder
/// beside or under that one, so that an installation can be moved. Throws Error if it is missing.
std::filesystem::path find_installed_file(std::string_view name);

}  // namespace plait::sim
