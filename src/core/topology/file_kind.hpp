// Tells from its content what a file that was given as a topology is.
#pragma once

#include <string>
#include <string_view>

namespace plait {

enum class FileKind {
  topology,    ///< Plait's own format, in YAML or JSON.
  rank_table,  ///< Also a global rank table and a root-info file.
  driver_topology,
  hostfile,
  npu_listing,
};

/// `bytes` is the file as it is stored. Throws InputError for a file of a known kind that describes
/// no cluster, and says what it is and what to give instead.
FileKind kind_of_file(const std::string& bytes, std::string_view path);

}  // namespace plait
