// plait-simulator: the one process of a job that holds the simulated cluster. `plait run` or the
// program's own libascendcl.so starts it.
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/base/log.hpp"
#include "virtual_cann/server/service.hpp"

namespace plait::cann {
namespace {

// In a session of its own, it survives whatever kills the job, and can clean up after it.
void detach() {
  if (fork() != 0) _exit(0);
  setsid();
  closefrom(parent_descriptor + 1);
  std::signal(SIGPIPE, SIG_IGN);
  // It holds two descriptors for each process.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void serve_job(Socket parent, const SimulatorSettings& settings) {
  std::optional<Service> service;
  std::string answer;
  try {
    service.emplace(settings);
    append_frame(answer, {}, Done{});
  } catch (const std::exception& error) {
    const bool bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
    append_frame(answer, {.status = bad_input ? Status::bad_argument : Status::internal},
                 std::string(error.what()));
  }
  parent.send(answer);
  if (service) service->run(std::move(parent), File(listener_descriptor));
}

}  // namespace
}  // namespace plait::cann

int main() {
  using namespace plait::cann;
  SimulatorSettings settings;
  int status = 0;
  try {
    Socket parent{File(parent_descriptor)};
    detach();
    settings = decoded<SimulatorSettings>(await_reply(parent));
    serve_job(std::move(parent), settings);
  } catch (const std::exception& error) {
    plait::log::error("plait-simulator: {}", error.what());
    status = 1;
  }
  std::error_code ignored;
  if (!settings.folder.empty()) std::filesystem::remove_all(settings.folder, ignored);
  return status;
}
