// The sources of an operator that Plait cannot compile: ASC, and the kernels of AI Cores and the
// CCU.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace plait::cli {

struct ForeignSource {
  std::filesystem::path path;
  /// Why Plait cannot compile it, as a clause about the file.
  std::string_view reason;
};

/// C++ that defines each function which the linker misses and one of `sources` defines. Each ends
/// the program with a message, since its symbol does not say how it would return an error.
/// The file `linker_output` is in English, and has mangled names.
std::string refusing_definitions(const std::filesystem::path& linker_output,
                                 const std::vector<ForeignSource>& sources);

}  // namespace plait::cli
