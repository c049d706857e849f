#include "virtual_cann/runtime/job.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/topology/load.hpp"
#include "virtual_cann/protocol/spawn.hpp"

namespace plait::cann {
namespace {

int number_in(const char* variable, int otherwise) {
  const std::string text = environment(variable).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), otherwise);
  return otherwise;
}

Hello introduce_process() {
  static constexpr std::array<std::pair<const char*, const char*>, 4> conventions{{
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"RANK_ID", "RANK_SIZE"},
      {"RANK", "WORLD_SIZE"},
  }};
  for (const auto& [rank, size] : conventions) {
    const Hello hello{.rank = number_in(rank, -1), .processes = number_in(size, 0)};
    if (hello.rank >= 0 && hello.processes > 0) return hello;
  }
  return {};
}

// A name for a job that another launcher has started. Each of its processes derives the same one
// without asking the others.
std::optional<std::string> foreign_job() {
  std::string identity;
  if (environment("OMPI_COMM_WORLD_RANK")) {
    for (const char* variable :
         {"PMIX_NAMESPACE", "PMIX_SERVER_URI2", "OMPI_MCA_orte_precondition_transports"}) {
      identity += environment(variable).value_or("");
    }
  }
  if (identity.empty() && (environment("PMI_RANK") || environment("TORCHELASTIC_RUN_ID"))) {
    identity = fmt::format("{} {}", getppid(), environment("MASTER_PORT").value_or(""));
  }
  if (identity.empty()) return std::nullopt;
  return fmt::format("launched-{:016x}", std::hash<std::string>()(identity));
}

Membership greet(Socket socket, const Hello& hello, const File& memory_file) {
  auto connection = std::make_unique<Connection>(std::move(socket));
  const std::string reply = connection->receive(connection->send({}, hello, memory_file.get()));
  return {std::move(connection), decoded<Welcome>(reply)};
}

Membership join_or_start(const std::string& job, const Hello& hello, const File& memory_file) {
  constexpr int attempts = 200;
  for (int attempt = 1;; ++attempt) {
    if (const File listener = listen_as(job)) {
      const SimulatorSettings settings{
          job, environment("PLAIT_TOPOLOGY").value_or(std::string(default_product)),
          environment("PLAIT_PRODUCT").value_or("")};
      return greet(spawn_simulator(cann_home(), listener, settings), hello, memory_file);
    }
    // The simulator that holds the name may be just about to listen, or to end.
    try {
      if (File socket = connect_to(job))
        return greet(Socket(std::move(socket)), hello, memory_file);
    } catch (const Refusal& refusal) {
      if (refusal.status() != Status::remote) throw;
    }
    if (attempt == attempts) refuse(Status::unavailable, "cannot reach the job's simulator");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

// Resolved on loading, since the path may be relative to a working directory that changes.
const std::filesystem::path* const loaded_from = []() noexcept {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&number_in), &library);
  std::error_code ignored;
  return new (std::nothrow)
      std::filesystem::path(std::filesystem::canonical(library.dli_fname, ignored));
}();

}  // namespace

std::optional<std::string> environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::filesystem::path cann_home() { return loaded_from->parent_path().parent_path(); }

Membership join_job(const File& memory_file) {
  Hello hello = introduce_process();
  hello.variables = read_vendor_variables();
  if (const auto job = environment("PLAIT_JOB")) {
    hello.is_command = number_in("PLAIT_JOB_PID", 0) == getpid();
    File socket = connect_to(*job);
    if (!socket) refuse(Status::unavailable, "the `plait run` that PLAIT_JOB names has ended");
    return greet(Socket(std::move(socket)), hello, memory_file);
  }
  if (const auto job = foreign_job()) return join_or_start(*job, hello, memory_file);
  static const std::string* const own_job = new std::string(new_job_name());
  hello.processes = 0;
  return join_or_start(*own_job, hello, memory_file);
}

}  // namespace plait::cann
