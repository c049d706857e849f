// Every subcommand, in the order of `plait --help`. Each lives in NAME_command.cpp.
#pragma once

#include <vector>

#include "cli/command.hpp"

namespace plait::cli {

// Asking the simulator.
std::unique_ptr<Command> make_predict_command();
std::unique_ptr<Command> make_replay_command();
std::unique_ptr<Command> make_plan_command();
std::unique_ptr<Command> make_diagnose_command();
std::unique_ptr<Command> make_calibrate_command();
std::unique_ptr<Command> make_tune_command();

// Reading and checking.
std::unique_ptr<Command> make_verify_command();
std::unique_ptr<Command> make_op_command();
std::unique_ptr<Command> make_topo_command();

// Running programs.
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_env_command();

inline std::vector<CommandEntry> all_commands() {
  return {
      // Asking the simulator.
      {"predict", "Predict how long a collective takes", make_predict_command},
      {"replay", "Predict a training step, and its exposed communication", make_replay_command},
      {"plan", "Find the fastest layouts in which a model fits", make_plan_command},
      {"diagnose", "Find what slows a profiled job, and what mending it saves",
       make_diagnose_command},
      {"calibrate", "Fit a topology's figures to your measurements", make_calibrate_command},
      {"tune", "Write a table of the fastest algorithms for a cluster", make_tune_command},

      // Reading and checking.
      {"verify", "Prove algorithms right, for every interleaving", make_verify_command},
      {"op", "Write, build and package operators of your own", make_op_command},
      {"topo", "Summarise or draw a cluster", make_topo_command},

      // Running programs.
      {"run", "Run an HCCL program on a simulated cluster", make_run_command},
      {"env", "Print the shell variables that select the virtual CANN", make_env_command},
  };
}

}  // namespace plait::cli
