#include "virtual_cann/runtime/kernel_package.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <sstream>
#include <vector>

#include "core/text/file.hpp"
#include "virtual_cann/runtime/job.hpp"

namespace plait::cann {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view whitelist_file = "conf/ascend_package_load.ini";
// The value of install_path that puts a package where AICPU kernels are looked for.
constexpr std::string_view aicpu_install_path = "2";

std::string without_blanks(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string::npos) return "";
  return text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

// Lines of "key:value". Each entry starts with its name.
std::vector<std::map<std::string, std::string>> read_whitelist(const fs::path& file) {
  std::vector<std::map<std::string, std::string>> entries;
  if (std::error_code ignored; !fs::exists(file, ignored)) return entries;
  std::istringstream lines(text::read_file(file.string()));
  for (std::string line; std::getline(lines, line);) {
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string key = without_blanks(line.substr(0, colon));
    if (key == "name") entries.emplace_back();
    if (!entries.empty()) entries.back()[key] = without_blanks(line.substr(colon + 1));
  }
  return entries;
}

// No file if the archive lacks it.
File extract(const fs::path& archive, const std::string& library) {
  File contents(memfd_create("plait-kernel", MFD_CLOEXEC));
  if (!contents) fail_system_call("unpack a kernel");
  std::vector<std::string> words{"tar",   "--force-local",  "--no-anchored",
                                 "-xzOf", archive.string(), "aicpu_kernels_device/" + library};
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, contents.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t tar = 0;
  errno = posix_spawnp(&tar, "tar", &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (errno != 0) fail_system_call("run tar");
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(tar, &status, 0));
  return status == 0 && lseek(contents.get(), 0, SEEK_END) > 0 ? std::move(contents) : File{};
}

[[noreturn]] void explain_absence(const fs::path& descriptor, const fs::path& root,
                                  const std::string& library) {
  const fs::path packages = descriptor.parent_path().parent_path() / "kernel";
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(packages, ignored)) {
    if (!extract(entry.path(), library)) continue;
    refuse(Status::not_found,
           "{} is in {}, which is not on the AICPU whitelist. Add to {}:\n"
           "name:{}\ninstall_path:{}\noptional:true\npackage_path:{}\nload_as_per_soc:false",
           library, entry.path().string(), (root / whitelist_file).string(),
           entry.path().filename().string(), aicpu_install_path,
           packages.lexically_relative(root).string());
  }
  refuse(Status::not_found,
         "no sound package in {} or on the whitelist holds aicpu_kernels_device/{}",
         packages.string(), library);
}

}  // namespace

File unpack_kernel(const fs::path& descriptor, const std::string& library) {
  const fs::path home = environment("ASCEND_HOME_PATH").value_or(cann_home().string());
  // ROOT/opp/vendors/VENDOR/aicpu/config/DESCRIPTOR
  const fs::path vendors = (descriptor / "../../../..").lexically_normal().parent_path();
  const fs::path root =
      vendors.filename() == "vendors" ? vendors.parent_path().parent_path() : home;
  for (const fs::path& tree : {root, home}) {
    for (auto& entry : read_whitelist(tree / whitelist_file)) {
      if (entry["install_path"] != aicpu_install_path) continue;
      for (const fs::path& base : {root, home}) {
        const fs::path archive = base / entry["package_path"] / entry["name"];
        if (std::error_code ignored; !fs::is_regular_file(archive, ignored)) continue;
        if (File contents = extract(archive, library)) return contents;
      }
    }
  }
  explain_absence(descriptor, root, library);
}

}  // namespace plait::cann
