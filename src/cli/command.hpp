// A subcommand of `plait`, and how it declares its options. CLI11 is slow to compile, so only
// command_line.cpp includes it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace plait::cli {

/// An exit status. An InputError that leaves `run` gives bad_input, and any other exception failed.
enum class Exit : int { success = 0, failed = 1, bad_input = 2, interrupted = 130 };

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required();
  /// What help calls the value, as FILE.
  Option takes(const std::string& placeholder);
  /// The same for a file that is written. The command is refused if another FILE or TOPOLOGY option
  /// names that file too.
  Option writes(const std::string& placeholder);
  /// Accepts these in any letter case, and stores the spelling given here.
  Option one_of(const std::vector<std::string>& choices);
  Option at_least(int minimum);
  Option excludes(Option other);

 private:
  CLI::Option* option_;
};

class Command;
struct Invocation;

/// `names` is as "-t,--topology", or as "FILE" for a positional argument. Help shows the variable's
/// present value as the default.
class Options {
 public:
  Options(CLI::App& app, Invocation& invocation) : app_(&app), invocation_(&invocation) {}

  Option add(const std::string& names, std::string& value, const std::string& help);
  Option add(const std::string& names, int& value, const std::string& help);
  Option add(const std::string& names, double& value, const std::string& help);
  Option add(const std::string& names, std::optional<int>& value, const std::string& help);
  /// An option that may be repeated.
  Option add(const std::string& names, std::vector<std::string>& values, const std::string& help);
  Option flag(const std::string& names, bool& value, const std::string& help);
  /// A command line to pass on: all that follows `--`, word for word. It must not be empty.
  void rest(const std::string& name, std::vector<std::string>& words, const std::string& help);
  /// Text for the end of the help, such as an example.
  void footer(const std::string& text);
  /// A nested command, as in `plait op build`. If the user names it, it runs instead of this one.
  void subcommand(const std::string& name, const std::string& summary, Command& command);

 private:
  CLI::App* app_;
  Invocation* invocation_;
};

class Command {
 public:
  virtual ~Command() = default;
  /// Binds options to members, and does no other work: it is called for every command.
  virtual void declare(Options& options) = 0;
  virtual Exit run() = 0;
};

struct CommandEntry {
  const char* name;
  const char* summary;
  std::unique_ptr<Command> (*make)();
};

/// Parses the arguments, runs the command that they name, and reports what it throws.
Exit dispatch(std::span<const CommandEntry> commands, int argc, const char* const* argv);

}  // namespace plait::cli
