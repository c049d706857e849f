// Tells the profiler's files apart, and reads one of them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "replay/profile/files/records.hpp"

namespace plait::replay::profile {

/// Where two files state the same thing, that of the earlier format counts.
enum class FileFormat : std::uint8_t {
  settings,
  step_times,
  communication,
  matrix,
  analysis_database,
  profiler_database,
  kernels,
  trace,
};

/// By the names that the profiler and its cluster analysis give their files.
std::optional<FileFormat> format_by_name(const std::filesystem::path& file);
/// By its first bytes, for a file that has been renamed.
std::optional<FileFormat> format_by_content(const std::filesystem::path& file);

/// Reports its progress. Throws InputError, which names the file.
Records read_records(const std::filesystem::path& file, FileFormat format);

}  // namespace plait::replay::profile
