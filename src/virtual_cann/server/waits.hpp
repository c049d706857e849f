// The requests that block. They also drive the simulation: work runs only when a thread waits for
// it and all that it depends on has been submitted.
#pragma once

#include <chrono>
#include <list>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "virtual_cann/server/communicators.hpp"
#include "virtual_cann/server/pending_work.hpp"

namespace plait::cann {

using RealTime = std::chrono::steady_clock::time_point;

/// Where the answer to a request goes.
struct ReturnAddress {
  const Process* process = nullptr;
  std::uint32_t ticket = 0;

  template <class Body>
  void send(const Body& body, Status status = Status::ok) const {
    std::string bytes;
    append_frame(bytes, {.ticket = ticket, .status = status}, body);
    process->socket.send(bytes);
  }
};

struct Wait {
  Caller caller;
  ReturnAddress reply;
  std::variant<std::shared_ptr<Mark>, AwaitMembers, Connect, RegisterWindow> goal;
  /// For a report of deadlock, if the goal does not say enough.
  std::string description{};
  /// As in Synchronize.
  Seconds deadline = never;
  /// The host whose work it lacked when it was last examined, and the counts of that host's
  /// submissions and of the world's failures then. While those stay, it cannot end.
  std::tuple<const Host*, std::uint64_t, std::uint64_t> lacked{};
  RealTime since = std::chrono::steady_clock::now();
  /// A wait lingers when it could end, but is put off because a running host may yet submit work
  /// that would compete with the awaited work, and so change its time.
  std::optional<RealTime> lingering_since{};
  /// Since when the watchdog has seen no way for it to end.
  std::optional<RealTime> stuck_since{};
  /// How many things it lacked at the watchdog's last look, and when that number last fell.
  std::size_t last_missing = 0;
  RealTime last_progress = since;
  bool warned = false;
};

class Waits {
 public:
  Waits(World& world, Communicators& comms) : world_(world), comms_(comms) {}

  void add(Wait wait);
  /// Ends every wait that can end.
  void settle();
  /// Runs the work before a mark, if all of it has been submitted.
  MarkState poll(const Caller& caller, Mark& mark);
  /// Likewise for all of a host's work in a communicator.
  void poll(const Host& host, CommId comm);
  void forget(const Process& process);

  std::list<Wait>& all() { return waits_; }
  bool any_lingers() const;

 private:
  bool try_to_end(Wait& wait);
  void note_lack(Wait& wait, const Host* host) const;
  bool still_lacks_work(const Wait& wait) const;
  bool try_to_reach(Wait& wait, const Mark& mark);
  std::vector<Host*> add_contending_work(PendingWork& work, const Wait& wait);

  World& world_;
  Communicators& comms_;
  std::list<Wait> waits_;
};

/// Whether one of its threads is busy outside the simulator, and may submit more.
bool is_running(const Host& host);

}  // namespace plait::cann
