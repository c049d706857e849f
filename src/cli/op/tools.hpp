// The files and programs that `plait op` works with.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace plait::cli {

/// The installation, or the build tree, that this program belongs to.
std::filesystem::path own_prefix();
/// A file that is installed for `plait op`.
std::filesystem::path op_resource(const std::string& name);

/// Runs a program from the PATH, with no shell, and sends all its output to standard error. Throws
/// InputError if it cannot start, and Error if it fails. `purpose` is as "compiling the kernel".
void run_tool(const std::string& purpose, const std::vector<std::string>& words,
              const std::filesystem::path& folder = ".");

/// A new folder, which is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Throws InputError if it cannot.
void make_folders(const std::filesystem::path& folder);

}  // namespace plait::cli
