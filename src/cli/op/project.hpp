#pragma once

#include <filesystem>

namespace plait::cli {

/// Writes the CMake project of a working plugin. Throws InputError unless the folder is new or
/// empty.
void write_plugin_project(const std::filesystem::path& folder);

}  // namespace plait::cli
