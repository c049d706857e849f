// Starts the simulator process, for a launcher or for a program that has none.
#pragma once

#include <filesystem>
#include <string>

#include "virtual_cann/protocol/socket.hpp"

namespace plait::cann {

struct SimulatorSettings {
  std::string job;
  std::string topology;
  /// For a topology that is a rank table.
  std::string product{};
  /// How many processes the launcher starts, if it knows.
  int processes = 0;
  /// Further processes may connect, although no launcher has announced them.
  bool shared = false;
  std::string trace_file{};
  /// A folder that the simulator removes when it ends, since it outlives a launcher that is killed.
  std::string folder{};
  /// The job's summary is to have a Recording.
  bool records = false;
  auto fields() {
    return std::tie(job, topology, product, processes, shared, trace_file, folder, records);
  }
};

/// The simulator finds its listening socket and a socket to its parent under these descriptors.
inline constexpr int listener_descriptor = 3;
inline constexpr int parent_descriptor = 4;

/// Returns a connection to the new simulator, which lives until its last connection is closed.
/// Throws a Refusal if it cannot start, as for a bad topology.
Socket spawn_simulator(const std::filesystem::path& cann_home, const File& listener,
                       const SimulatorSettings& settings);

/// Blocks for the reply to the one request that is under way. Throws a Refusal if it is one.
std::string_view await_reply(Socket& socket);

}  // namespace plait::cann
