#include "cli/op/tools.hpp"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/text/file.hpp"
#include "plait/error.hpp"

namespace plait::cli {

namespace fs = std::filesystem;

fs::path own_prefix() { return fs::canonical("/proc/self/exe").parent_path().parent_path(); }

fs::path op_resource(const std::string& name) { return own_prefix() / "share/plait/op" / name; }

void run_tool(const std::string& purpose, const std::vector<std::string>& words,
              const fs::path& folder) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError(fmt::format("{} needs {}: {}", purpose, words[0], std::strerror(error)));
  }
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) throw Error(purpose + " failed");
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::absolute(fs::temp_directory_path()) / "plait-op-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) text::fail_at(pattern, 0, std::strerror(errno));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) text::fail_at(folder.string(), 0, "cannot be made a folder: " + error.message());
}

}  // namespace plait::cli
