// The simulator's main loop, which reads requests from the sockets and passes them to their
// handlers.
#include "virtual_cann/server/service.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <type_traits>

#include "core/base/log.hpp"
#include "core/topology/load.hpp"
#include "virtual_cann/server/descriptions.hpp"

namespace plait::cann {

Service::Service(SimulatorSettings settings)
    : settings_(std::move(settings)),
      job_{.expected = settings_.processes, .open = settings_.shared},
      world_(load_cluster(settings_.topology, settings_.product), !settings_.trace_file.empty()) {
  if (settings_.records) world_.recorder.emplace();
}

void Service::run(Socket parent, const File& listener) {
  constexpr std::chrono::milliseconds watch_period{200};
  constexpr int linger_period_ms = 2;
  // Closing a socket takes it out of this set.
  const File sockets(epoll_create1(EPOLL_CLOEXEC));
  const auto listen_to = [&](int descriptor, Process* process) {
    epoll_event event{EPOLLIN, {.ptr = process}};
    if (epoll_ctl(sockets.get(), EPOLL_CTL_ADD, descriptor, &event) != 0) {
      fail_system_call("listen to a process");
    }
  };
  const auto admit = [&](Socket socket) {
    Process& process = job_.processes.emplace_back(Process{std::move(socket)});
    listen_to(process.socket.descriptor(), &process);
  };
  admit(std::move(parent));
  if (listener) listen_to(listener.get(), nullptr);

  RealTime next_watch = std::chrono::steady_clock::now();
  std::vector<epoll_event> events;
  while (!std::ranges::all_of(job_.processes, &Process::gone)) {
    int timeout = waits_.all().empty() ? -1 : static_cast<int>(watch_period.count());
    if (waits_.any_lingers()) timeout = linger_period_ms;
    events.resize(job_.processes.size() + 1);
    const int ready =
        epoll_wait(sockets.get(), events.data(), static_cast<int>(events.size()), timeout);
    for (int at = 0; at < ready; ++at) {
      if (auto* process = static_cast<Process*>(events[at].data.ptr)) {
        receive_from(*process);
      } else if (File accepted = accept_from(listener)) {
        admit(Socket(std::move(accepted)));
      }
    }
    waits_.settle();
    if (std::chrono::steady_clock::now() >= next_watch) {
      const RealTime began = std::chrono::steady_clock::now();
      watch(world_, comms_, job_, waits_.all());
      // With many ranks a look takes long, and then they are kept to a tenth of the time.
      const RealTime ended = std::chrono::steady_clock::now();
      next_watch = std::max(ended + watch_period, ended + 9 * (ended - began));
      waits_.settle();
    }
  }
}

void Service::receive_from(Process& process) {
  if (!process.socket.receive()) return hang_up(process);
  while (const std::optional<Frame> frame = process.socket.next()) {
    reply_ = {&process, frame->envelope.ticket};
    process.idle = false;
    const auto report = [&](const Error& error, Status status) {
      if (reply_.ticket != 0) return reply_.send(std::string(error.what()), status);
      log_error(process, error.what());
    };
    try {
      dispatch(process, *frame);
    } catch (const Refusal& refusal) {
      report(refusal, refusal.status());
    } catch (const Unsupported& error) {
      report(error, Status::unsupported);
    } catch (const InputError& error) {
      report(error, Status::bad_argument);
    } catch (const Error& error) {
      report(error, Status::internal);
    }
  }
}

void Service::log_error(const Process& process, const std::string& error) {
  log::error("{}", error);
  if (first_error_.empty()) first_error_ = "work of " + describe(process);
}

void Service::dispatch(Process& process, const Frame& frame) {
  const Caller caller = caller_of(process, frame.envelope.origin);
  Requests::visit(frame.envelope.kind, [&]<class Request>(Request request) {
    std::string_view body = frame.body;
    decode(body, request);
    using Result = decltype(serve(caller, request));
    if constexpr (std::is_void_v<Result> || std::is_same_v<Result, Later>) {
      serve(caller, request);
    } else {
      static_assert(std::is_same_v<Result, typename Request::Reply>);
      reply_.send(serve(caller, request));
    }
  });
}

Caller Service::caller_of(Process& process, const Origin& origin) {
  Caller caller{process, process.threads[origin.thread]};
  if (origin.device < 0 || origin.device >= world_.cluster.ranks()) return caller;
  const auto [entry, is_new] = process.hosts.try_emplace(origin.device);
  caller.selected = &entry->second;
  if (is_new) {
    caller.selected->process = &process;
    caller.selected->device = origin.device;
    caller.selected->issuer =
        world_.new_issuer(fmt::format("the host of device {}", origin.device));
  }
  ++caller.selected->submissions;
  if (origin.worker && !caller.thread.issuer) {
    caller.thread.issuer = world_.new_issuer(fmt::format("a kernel on device {}", origin.device));
  }
  return caller;
}

void Service::hang_up(Process& process) {
  process.gone = true;
  waits_.forget(process);
  for (auto& [device, host] : process.hosts) {
    for (const QueueId queue : std::set(host.queues)) {
      world_.remove_queue(world_.queue(queue), "a process exited");
    }
    for (const CommId comm : comms_.joined_by(host)) {
      if (const auto undone = comms_.leave(host, comm)) log_error(process, *undone);
    }
  }
  world_.memory.free_all_of(process);
  process.socket = Socket{};
  process.memory_file = File{};
}

}  // namespace plait::cann
