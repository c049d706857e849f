// Which job this process belongs to, and how it reaches that job's simulator.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "virtual_cann/runtime/connection.hpp"

namespace plait::cann {

struct Membership {
  std::unique_ptr<Connection> connection;
  Welcome welcome;
};

/// Joins the job of `plait run` or of mpirun, whose first process starts the simulator. A program
/// that has neither gets a simulator of its own, which the children that it forks share.
Membership join_job(const File& memory_file);

/// The folder of the toolkit that this library was loaded from.
std::filesystem::path cann_home();
/// Nothing if it is unset or empty.
std::optional<std::string> environment(const char* variable);

}  // namespace plait::cann
