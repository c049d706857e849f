#include "virtual_cann/launcher/launch.hpp"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "core/base/log.hpp"
#include "core/text/file.hpp"
#include "core/topology/load.hpp"
#include "core/topology/rank_table.hpp"
#include "virtual_cann/protocol/spawn.hpp"

namespace plait::cann {
namespace {

namespace fs = std::filesystem;

std::string inherited(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// The user's own copy of the virtual toolkit, which may have operator packages installed in it, is
// preferred to ours.
fs::path chosen_toolkit() {
  const fs::path named = inherited("ASCEND_HOME_PATH");
  return !named.empty() && is_virtual_toolkit(named) ? fs::absolute(named) : own_toolkit();
}

int free_loopback_port() {
  const File probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* const name = reinterpret_cast<sockaddr*>(&address);
  constexpr int pytorch_default = 29500;
  const bool bound =
      bind(probe.get(), name, length) == 0 && getsockname(probe.get(), name, &length) == 0;
  return bound ? ntohs(address.sin_port) : pytorch_default;
}

Variables job_variables(const fs::path& toolkit, const SimulatorSettings& settings) {
  Variables variables = toolkit_variables(toolkit);
  for (const auto& [name, folder] : toolkit_search_paths(toolkit)) {
    const std::string others = inherited(name.c_str());
    variables.emplace_back(name, others.empty() ? folder : fmt::format("{}:{}", folder, others));
  }
  variables.insert(variables.end(), {{"PLAIT_JOB", settings.job},
                                     {"PLAIT_TOPOLOGY", settings.topology},
                                     {"PLAIT_PRODUCT", settings.product}});
  return variables;
}

std::vector<Variables> rank_variables(const Cluster& cluster, int ranks, Variables shared,
                                      const fs::path& folder) {
  std::vector<Seat> seats;
  std::map<int, int> ranks_on;
  for (Rank rank = 0; rank < ranks; ++rank) {
    const Place& place = cluster.place(rank);
    seats.push_back({place.pod, place.server, place.device});
    ++ranks_on[place.server];
  }
  const std::string table = (folder / "rank_table.json").string();
  text::write_atomically(table, write_rank_table(Cluster(cluster.product(), seats)));
  shared.insert(shared.end(), {{"RANK_TABLE_FILE", table},
                               {"RANK_SIZE", std::to_string(ranks)},
                               {"WORLD_SIZE", std::to_string(ranks)},
                               {"MASTER_ADDR", "127.0.0.1"},
                               {"MASTER_PORT", std::to_string(free_loopback_port())}});

  std::vector<Variables> all(ranks, shared);
  std::map<int, int> seated;
  for (Rank rank = 0; rank < ranks; ++rank) {
    const Seat& seat = seats[rank];
    all[rank].insert(all[rank].end(),
                     {{"RANK_ID", std::to_string(rank)},
                      {"RANK", std::to_string(rank)},
                      {"ASCEND_DEVICE_ID", std::to_string(seat.device)},
                      {"DEVICE_ID", std::to_string(seat.device)},
                      {"LOCAL_RANK", std::to_string(seated[seat.server]++)},
                      {"LOCAL_WORLD_SIZE", std::to_string(ranks_on[seat.server])}});
  }
  return all;
}

class JobSimulator {
 public:
  JobSimulator(const fs::path& toolkit, const SimulatorSettings& settings) {
    // The simulator detaches itself. As a subreaper we become its parent again, and can wait for
    // its end.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    socket_ = spawn_simulator(toolkit, listen_as(settings.job), settings);
  }
  JobSimulator(const JobSimulator&) = delete;
  JobSimulator& operator=(const JobSimulator&) = delete;
  ~JobSimulator() {
    socket_ = Socket{};
    wait(nullptr);
  }

  template <class Request>
  void send(const Request& request, std::uint32_t ticket = 0) const {
    std::string bytes;
    append_frame(bytes, {.ticket = ticket, .kind = Requests::kind_of<Request>()}, request);
    socket_.send(bytes);
  }
  JobSummary finish() {
    send(FinishJob{}, 1);
    return decoded<JobSummary>(await_reply(socket_));
  }

 private:
  Socket socket_;
};

void check_launch(const Launch& job, const Cluster& cluster) {
  if (job.processes > cluster.ranks()) {
    throw InputError(fmt::format("{} processes need as many NPUs, and {} has {}", *job.processes,
                                 job.topology, cluster.ranks()));
  }
  if (fs::exists(job.topology) && !fs::is_regular_file(job.topology) &&
      !fs::is_directory(job.topology)) {
    throw InputError(fmt::format("every process reads {}, so it cannot be a pipe", job.topology));
  }
}

// The simulator process writes the trace, and has neither this process's standard output nor its
// pipes, so the trace cannot go to those.
std::string checked_trace_file(const std::string& given) {
  if (given.empty()) return given;
  std::error_code error;
  const fs::path file = fs::weakly_canonical(fs::absolute(given), error);
  if (fs::exists(given, error) && !fs::is_regular_file(given, error)) {
    throw InputError(fmt::format("cannot write the trace to {}: it is not a regular file", given));
  }
  if (access(file.parent_path().c_str(), W_OK) != 0) {
    throw InputError(fmt::format("cannot write the trace to {}: check its folder", given));
  }
  return file.string();
}

}  // namespace

JobReport launch(const Launch& job) {
  const Cluster cluster = load_cluster(job.topology, job.product);
  check_launch(job, cluster);
  const fs::path toolkit = chosen_toolkit();
  SimulatorSettings settings{new_job_name(), job.topology,
                             job.product,    job.processes.value_or(0),
                             true,           checked_trace_file(job.trace_file)};
  settings.records = job.records;
  if (fs::is_regular_file(job.topology)) settings.topology = fs::absolute(job.topology).string();
  if (fs::is_regular_file(job.product)) settings.product = fs::absolute(job.product).string();
  if (job.processes)
    settings.folder = (fs::temp_directory_path() / ("plait-" + new_job_name())).string();

  JobSimulator simulator(toolkit, settings);
  std::vector<Variables> processes{job_variables(toolkit, settings)};
  if (job.processes) {
    fs::create_directory(settings.folder);
    fs::permissions(settings.folder, fs::perms::owner_all);
    processes = rank_variables(cluster, *job.processes, processes[0], settings.folder);
  }
  JobReport report;
  report.ending =
      supervise(job.command, processes, [&](int rank) { simulator.send(ProcessExited{rank}); });
  if (report.ending == Ending::not_started) return report;
  JobSummary summary = simulator.finish();
  report.usage = std::move(summary.usage);
  report.compute = summary.compute;
  report.recording = std::move(summary.recording);
  if (summary.failed && report.ending == Ending::succeeded) report.ending = Ending::failed;
  if (job.fails_on_error && !summary.first_error.empty() && report.ending == Ending::succeeded) {
    log::error("the program went on after an error, first of {}", summary.first_error);
    report.ending = Ending::failed;
  }
  return report;
}

}  // namespace plait::cann
