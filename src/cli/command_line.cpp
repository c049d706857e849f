#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <filesystem>

#include "cli/command.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"

namespace plait::cli {

struct Invocation {
  Command* command = nullptr;
  /// What follows `--`. It is kept from CLI11, which would read "[a,b]" as two words.
  std::vector<std::string> tail;
};

namespace {

Exit complain(Exit status, std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "plait: {}\n", message);
  return status;
}

/// The innermost command that the user named.
const CLI::App& innermost(const CLI::App& app) {
  const CLI::App* command = &app;
  while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
  return *command;
}

std::string full_name(const CLI::App& app) {
  const CLI::App* parent = app.get_parent();
  return parent == nullptr ? app.get_name() : full_name(*parent) + " " + app.get_name();
}

/// The message for a command line that cannot be parsed. It has a suggestion if the first word that
/// was not understood is a misspelt command or option.
std::string usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& command = innermost(app);
  const std::vector<std::string> strays = command.remaining();
  const std::string stray =
      strays.empty() ? "" : strays.front().substr(0, strays.front().find('='));
  const bool is_option = stray.starts_with("--");
  std::vector<std::string> names;
  if (is_option) {
    for (const CLI::Option* option : command.get_options()) names.push_back(option->get_name());
  } else if (!stray.empty()) {
    for (const CLI::App* nested : command.get_subcommands({})) names.push_back(nested->get_name());
  }
  // hccl_test and nccl-tests take sizes with -b and -e, and --size is a common guess.
  if ((stray == "-b" || stray == "-e" || stray == "--size") &&
      command.get_option_no_throw("--bytes") != nullptr) {
    return fmt::format("unknown option {}; give sizes as in --bytes 64MiB or --bytes 8:128MiB",
                       text::quote(stray));
  }
  if (names.empty()) return fmt::format("{}; see '{} --help'", error.what(), full_name(command));
  return fmt::format("unknown {} {}; {}", is_option ? "option" : "command", text::quote(stray),
                     text::suggest(stray, {names.begin(), names.end()}));
}

/// The heading of the help under which outputs stand, which is also how they are told from inputs.
constexpr const char* outputs = "Files to write";

bool names_a_file(const CLI::Option* option) {
  const std::string placeholder =
      option->get_positional() ? option->get_name() : option->get_type_name();
  return placeholder.starts_with("FILE") || placeholder.starts_with("TOPOLOGY");
}

/// Devices such as /dev/null do not count, since writing to one destroys nothing.
bool is_same_file(const std::string& a, const std::string& b) {
  namespace fs = std::filesystem;
  std::error_code failed;
  if (fs::exists(a, failed)) return fs::is_regular_file(a, failed) && fs::equivalent(a, b, failed);
  const auto in_full = [&](const std::string& path) {
    return fs::absolute(path, failed).lexically_normal();
  };
  return !a.empty() && in_full(a) == in_full(b);
}

void refuse_to_overwrite(const CLI::App& command) {
  for (const CLI::Option* output : command.get_options()) {
    if (output->get_group() != outputs || output->empty()) continue;
    for (const CLI::Option* other : command.get_options()) {
      if (other == output || !names_a_file(other)) continue;
      for (const std::string& path : other->results()) {
        if (!is_same_file(output->results().back(), path)) continue;
        throw CLI::ValidationError(fmt::format("{} would overwrite {}, which {} names too",
                                               output->get_name(), text::quote(path),
                                               other->get_name()));
      }
    }
  }
}

Exit run_reporting_errors(Command& command) {
  try {
    const Exit status = command.run();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return complain(Exit::failed, "cannot write to standard output");
    }
    return status;
  } catch (const InputError& error) {
    return complain(Exit::bad_input, error.what());
  } catch (const std::bad_alloc&) {
    return complain(Exit::failed, "out of memory");
  } catch (const std::exception& error) {
    return complain(Exit::failed, error.what());
  }
}

}  // namespace

Option Option::required() { return Option(option_->required()); }

Option Option::takes(const std::string& placeholder) {
  return Option(option_->type_name(placeholder));
}

Option Option::writes(const std::string& placeholder) {
  return Option(option_->type_name(placeholder)->group(outputs));
}

Option Option::one_of(const std::vector<std::string>& choices) {
  const std::string list = CLI::detail::join(choices, "|");
  const auto match = [choices, list](std::string& value) {
    for (const std::string& choice : choices) {
      if (CLI::detail::to_lower(choice) != CLI::detail::to_lower(value)) continue;
      value = choice;
      return std::string();
    }
    return fmt::format("'{}' is not one of {}", value, list);
  };
  return Option(option_->transform(CLI::Validator(match, ""))->type_name(list));
}

Option Option::at_least(int minimum) {
  return Option(option_->check([minimum](const std::string& text) {
    double value = 0;
    if (CLI::detail::lexical_cast(text, value) && value >= minimum) return std::string();
    return fmt::format("'{}' is not a number of at least {}", text, minimum);
  }));
}

Option Option::excludes(Option other) { return Option(option_->excludes(other.option_)); }

Option Options::add(const std::string& names, std::string& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->capture_default_str());
}

Option Options::add(const std::string& names, int& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->capture_default_str()->type_name("N"));
}

Option Options::add(const std::string& names, double& value, const std::string& help) {
  return Option(app_->add_option(names, value, help)->capture_default_str()->type_name("X"));
}

Option Options::add(const std::string& names, std::optional<int>& value, const std::string& help) {
  const std::function<void(const int&)> store = [&value](const int& given) { value = given; };
  return Option(app_->add_option_function(names, store, help)->type_name("N"));
}

Option Options::add(const std::string& names, std::vector<std::string>& values,
                    const std::string& help) {
  CLI::Option* option = app_->add_option(names, values, help);
  return Option(option->allow_extra_args(option->get_positional()));
}

void Options::rest(const std::string& name, std::vector<std::string>& words,
                   const std::string& help) {
  add(name, words, help);
  app_->positionals_at_end()->callback([name, &words, &tail = invocation_->tail] {
    words.insert(words.end(), tail.begin(), tail.end());
    tail.clear();
    if (words.empty()) throw CLI::RequiredError(name);
  });
}

Option Options::flag(const std::string& names, bool& value, const std::string& help) {
  return Option(app_->add_flag(names, value, help));
}

void Options::footer(const std::string& text) { app_->footer(text); }

void Options::subcommand(const std::string& name, const std::string& summary, Command& command) {
  CLI::App* nested = app_->require_subcommand(0, 1)->add_subcommand(name, summary);
  nested->footer("");
  nested->preparse_callback(
      [&chosen = invocation_->command, &command](std::size_t) { chosen = &command; });
  Options options(*nested, *invocation_);
  command.declare(options);
}

Exit dispatch(std::span<const CommandEntry> commands, int argc, const char* const* argv) {
  CLI::App app("HCCL-compatible collectives for Ascend NPUs, with a simulator", "plait");
  app.set_version_flag("--version", "plait " PLAIT_VERSION);
  const auto* const end = argv + argc;
  const auto* const dashes = std::find(argv, end, std::string_view("--"));
  Invocation invocation{.tail = {dashes == end ? end : dashes + 1, end}};
  Options options(app, invocation);
  std::vector<std::unique_ptr<Command>> made;
  for (const CommandEntry& entry : commands) {
    options.subcommand(entry.name, entry.summary, *made.emplace_back(entry.make()));
  }
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
    if (!invocation.tail.empty()) throw CLI::ExtrasError(invocation.tail);
    refuse_to_overwrite(innermost(app));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return Exit::success;
  } catch (const CLI::ParseError& error) {
    return complain(Exit::bad_input, usage_error(app, error));
  }
  if (invocation.command != nullptr) return run_reporting_errors(*invocation.command);
  fmt::print(stderr, "{}", app.help());
  return Exit::bad_input;
}

}  // namespace plait::cli
