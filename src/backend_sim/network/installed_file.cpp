#include "backend_sim/network/installed_file.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <climits>
#include <string>

#include "plait/error.hpp"

namespace plait::sim {
namespace {

/// The folder of the library or program that holds this code.
std::filesystem::path folder_of_this_code() {
  static const char inside_this_code = 0;
  Dl_info info{};
  void* map = nullptr;
  dladdr1(&inside_this_code, &info, &map, RTLD_DL_LINKMAP);
  // The loader remembers where it found a library, even if the working directory has changed.
  std::string origin(PATH_MAX, '\0');
  if (map != nullptr && *static_cast<link_map*>(map)->l_name != '\0' &&
      dlinfo(map, RTLD_DI_ORIGIN, origin.data()) == 0) {
    return origin.c_str();
  }
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

}  // namespace

std::filesystem::path find_installed_file(std::string_view name) {
  const std::filesystem::path folder = folder_of_this_code();
  for (const char* relative : {".", "../lib", "lib"}) {
    std::filesystem::path file = folder / relative / name;
    if (std::filesystem::exists(file)) return file;
  }
  throw Error(fmt::format("cannot find {} in {} or in the lib folder beside it: reinstall Plait",
                          name, folder.string()));
}

}  // namespace plait::sim
