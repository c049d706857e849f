// `plait env`: the shell's variables for building and running against the virtual CANN.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "virtual_cann/launcher/toolkit.hpp"

namespace plait::cli {
namespace {

std::string as_shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

class EnvCommand : public Command {
 public:
  void declare(Options& options) override { options.footer("Example:\n  eval \"$(plait env)\""); }

  Exit run() override {
    const std::filesystem::path home = cann::own_toolkit();
    for (const auto& [name, value] : cann::toolkit_variables(home)) {
      fmt::print("export {}={}\n", name, as_shell_word(value));
    }
    for (const auto& [name, folder] : cann::toolkit_search_paths(home)) {
      fmt::print("export {0}={1}\"${{{0}:+:${0}}}\"\n", name, as_shell_word(folder));
    }
    return Exit::success;
  }
};

}  // namespace

std::unique_ptr<Command> make_env_command() { return std::make_unique<EnvCommand>(); }

}  // namespace plait::cli
