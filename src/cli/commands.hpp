// Every subcommand, in the order of `plait --help`. Each lives in NAME_command.cpp.
#pragma once

#include <vector>

#include "cli/command.hpp"

namespace plait::cli {

// Asking the simulator.

// Reading and checking.

// Running programs.

inline std::vector<CommandEntry> all_commands() {
  return {
      // Asking the simulator.

      // Reading and checking.

      // Running programs.
  };
}

}  // namespace plait::cli
