// Compiles an independent operator, and packs it into a self-extracting installer.
#pragma once

#include <filesystem>
#include <string>

namespace plait::cli {

struct PackageRequest {
  std::string vendor;
  std::string name;
  std::string sources;
  std::string output = "build_out";
  /// By default ASCEND_HOME_PATH, or else the virtual CANN.
  std::string toolkit;
  /// A program that signs, in place, the kernel archive that it is given.
  std::string signer;
};

/// Returns the package's path. Throws InputError for a bad request, and Error if a tool fails;
/// either way, an earlier package stays as it was.
std::filesystem::path build_package(const PackageRequest& request);

}  // namespace plait::cli
