#include "cli/commands.hpp"

int main(int argc, char** argv) {
  return static_cast<int>(plait::cli::dispatch(plait::cli::all_commands(), argc, argv));
}
