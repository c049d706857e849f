#include "cli/op/operator_sources.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text/document.hpp"
#include "core/text/escape.hpp"
#include "core/text/file.hpp"
#include "core/text/words.hpp"

namespace plait::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_under(const fs::path& folder,
                                  std::initializer_list<std::string_view> extensions) {
  std::vector<fs::path> files;
  if (!fs::is_directory(folder)) return files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const fs::path& path = entry.path();
    // Hidden files are skipped, such as the ._ files that macOS leaves in archives.
    if (!entry.is_regular_file() || path.filename().string().starts_with('.')) continue;
    if (std::ranges::count(extensions, path.extension().string()) > 0) files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<ForeignSource> foreign_sources_under(const fs::path& root) {
  std::vector<ForeignSource> sources;
  const auto add = [&](const std::vector<fs::path>& files, std::string_view reason) {
    for (const fs::path& file : files) sources.push_back({file, reason});
  };
  add(files_under(root / "op_kernel", {".asc", ".cc", ".cpp", ".cxx"}),
      "it is a kernel for the AI Cores (AIV), which Plait neither compiles nor simulates");
  add(files_under(root / "op_kernel_ccu", {".cc", ".cpp", ".cxx"}),
      "it is a kernel for the CCU, which Plait neither compiles nor simulates");
  for (const char* part : {"op_host", "op_kernel_aicpu"}) {
    add(files_under(root / part, {".asc", ".aicpu"}),
        "ASC sources need the vendor's compiler, which Plait does not drive");
  }
  return sources;
}

std::string kernel_library_of(const std::vector<fs::path>& descriptors) {
  std::string library;
  for (const fs::path& path : descriptors) {
    const auto document = text::Document::from_json(text::read_file(path), path.string());
    const std::vector<text::Node> kernels = document.root().entries();
    if (kernels.empty()) document.root().fail("it describes no kernel");
    for (const text::Node& kernel : kernels) {
      const text::Node info = kernel.require("opInfo");
      const text::Node function = info.require("functionName");
      if (function.scalar().empty()) function.fail("functionName is empty");
      info.require("kernelSo").as([&](std::string_view named) {
        if (!library.empty() && named != library) {
          throw InputError("a package holds one kernel library, which is " + text::quote(library));
        }
        require_file_name("the library", library = named);
      });
    }
  }
  return library;
}

}  // namespace

OperatorSources::OperatorSources(const fs::path& folder) {
  if (!fs::is_directory(folder)) text::fail_at(folder.string(), 0, "is not a folder");
  root = fs::canonical(folder);
  host = files_under(root / "op_host", {".cc", ".cpp", ".cxx"});
  kernel = files_under(root / "op_kernel_aicpu", {".cc", ".cpp", ".cxx"});
  descriptors = files_under(root / "op_kernel_aicpu", {".json"});
  public_headers = files_under(root / "inc", {".h", ".hpp"});
  std::erase_if(public_headers, [](const fs::path& header) {
    return !header.filename().string().starts_with("hccl_custom_");
  });
  foreign = foreign_sources_under(root);
  if (!foreign.empty() && kernel.empty() && descriptors.empty()) {
    text::fail_at(foreign.front().path.string(), 0,
                  fmt::format("{}. Build this operator with the vendor's build.sh, or give it a "
                              "plain C++ kernel and a JSON descriptor in op_kernel_aicpu",
                              foreign.front().reason));
  }
  if (host.empty()) text::fail_at(folder.string(), 0, "has no C++ sources in op_host");
  if (kernel.empty() != descriptors.empty()) {
    text::fail_at(folder.string(), 0,
                  "needs both C++ sources and a JSON descriptor in op_kernel_aicpu, or neither");
  }
  for (const auto& installed : {public_headers, descriptors}) {
    for (const fs::path& file : installed) require_file_name("the file", file.filename());
  }
  kernel_library = kernel_library_of(descriptors);
}

void require_file_name(const std::string& what, const std::string& name) {
  // Leaves room within NAME_MAX for the longest name that is made of it.
  constexpr std::size_t longest = 200;
  if (name.empty() || name.size() > longest || name.starts_with('.') ||
      name.find('/') != std::string::npos || text::printable(name) != name) {
    throw InputError(
        fmt::format("{} {} must be a file name of 1 to {} bytes, without '/', control characters "
                    "or a leading '.'",
                    what, text::quote(name), longest));
  }
}

}  // namespace plait::cli
