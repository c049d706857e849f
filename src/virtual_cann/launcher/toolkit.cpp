#include "virtual_cann/launcher/toolkit.hpp"

#include <fmt/core.h>

#include "plait/error.hpp"

namespace plait::cann {

bool is_virtual_toolkit(const std::filesystem::path& home) {
  std::error_code ignored;
  return std::filesystem::exists(home / "libexec/plait-simulator", ignored);
}

std::filesystem::path own_toolkit() {
  const auto prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::filesystem::path home = prefix / PLAIT_CANN_DIR;
  if (!is_virtual_toolkit(home)) {
    throw Error(fmt::format("the virtual CANN is missing from {}: reinstall Plait", home.string()));
  }
  return home;
}

Variables toolkit_variables(const std::filesystem::path& home) {
  return {{"ASCEND_HOME_PATH", home},
          {"ASCEND_DIR", home},
          {"ASCEND_TOOLKIT_HOME", home},
          {"ASCEND_OPP_PATH", home / "opp"}};
}

Variables toolkit_search_paths(const std::filesystem::path& home) {
  return {{"LD_LIBRARY_PATH", home / "lib64"}, {"PYTHONPATH", home / "python"}};
}

}  // namespace plait::cann
