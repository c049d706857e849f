// Where the virtual CANN is, and the variables that lead programs to it.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace plait::cann {

using Variables = std::vector<std::pair<std::string, std::string>>;

/// The one that belongs to the running `plait`. Throws Error if it is missing.
std::filesystem::path own_toolkit();
bool is_virtual_toolkit(const std::filesystem::path& home);

/// All but LD_LIBRARY_PATH, which must start with the toolkit's lib64.
Variables toolkit_variables(const std::filesystem::path& home);
/// The folder that goes in front of each of these lists.
Variables toolkit_search_paths(const std::filesystem::path& home);

}  // namespace plait::cann
