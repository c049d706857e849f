// The files of an independent operator, in the layout of the vendor's samples.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/op/foreign_sources.hpp"

namespace plait::cli {

/// All paths are absolute.
struct OperatorSources {
  /// Throws InputError if a part is missing, or if Plait can compile none of its kernels.
  explicit OperatorSources(const std::filesystem::path& folder);

  std::filesystem::path root;
  /// inc/hccl_custom_*.h, which are installed.
  std::vector<std::filesystem::path> public_headers;
  std::vector<std::filesystem::path> host;
  /// None for an operator that runs on the host alone.
  std::vector<std::filesystem::path> kernel;
  std::vector<std::filesystem::path> descriptors;
  /// The `kernelSo` of the descriptors.
  std::string kernel_library;
  /// These are left out. An operator has them only beside a `kernel`, which it can launch instead.
  std::vector<ForeignSource> foreign;
};

/// Throws InputError unless `name` can be the name of a file, and fits on one line.
void require_file_name(const std::string& what, const std::string& name);

}  // namespace plait::cli
