#include "cli/op/project.hpp"

#include <string>
#include <string_view>

#include "cli/op/tools.hpp"
#include "core/text/file.hpp"

namespace plait::cli {
namespace {

// Escapes text for the inside of a quoted CMake argument.
std::string escape_cmake(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view("\\\"$;").find(character) != std::string_view::npos) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

}  // namespace

void write_plugin_project(const std::filesystem::path& folder) {
  const std::string source = text::read_bytes(op_resource("new/custom.cpp"));
  std::string lists = text::read_bytes(op_resource("new/CMakeLists.txt.in"));
  constexpr std::string_view placeholder = "@PLAIT_PREFIX@";
  lists.replace(lists.find(placeholder), placeholder.size(), escape_cmake(own_prefix().string()));

  make_folders(folder);
  if (!std::filesystem::is_empty(folder)) {
    text::fail_at(folder.string(), 0, "is not empty, so nothing was written");
  }
  text::write_atomically(folder / "custom.cpp", source);
  text::write_atomically(folder / "CMakeLists.txt", lists);
}

}  // namespace plait::cli
