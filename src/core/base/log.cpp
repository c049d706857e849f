#include "core/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <string>

namespace plait::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

spdlog::logger* make_logger() {
  auto* made = new spdlog::logger("plait", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made->set_pattern("plait: %l: %v");
  made->set_level(spdlog::level::warn);

  const char* variable = std::getenv("PLAIT_LOG");
  std::string wanted = variable != nullptr ? variable : "";
  for (char& letter : wanted) letter = static_cast<char>(std::tolower(letter & 0xff));
  if (wanted == "1") wanted = "info";
  if (wanted == "0") wanted = "off";
  const auto level = spdlog::level::from_str(wanted);
  if (level != spdlog::level::off || wanted == "off") {
    made->set_level(level);
  } else if (!wanted.empty()) {
    made->warn("PLAIT_LOG is '{}': use off, error, warn, info or debug", variable);
  }
  return made;
}

// The logger stays out of spdlog's registry, which the host program may use for its own. It is
// never destroyed, because other threads may log while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const only = make_logger();
  return *only;
}

}  // namespace

bool enabled(Level level) { return logger().should_log(to_spdlog(level)); }

void write(Level level, std::string_view message) { logger().log(to_spdlog(level), message); }

}  // namespace plait::log
