// A process's one connection to the simulator, which all its threads share.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>

#include "virtual_cann/protocol/socket.hpp"

namespace plait::cann {

/// Requests arrive in the order in which they were made. Safe to use from any thread.
class Connection {
 public:
  explicit Connection(Socket socket) : socket_(std::move(socket)) {}

  /// Adds a request without a reply to the batch. That is sent when it is full, on `flush`, or with
  /// the next request that has a reply.
  template <class Request>
  void post(Origin origin, const Request& request) {
    const std::scoped_lock lock(sending_);
    ++requests_made_;
    append_frame(batch_, {.kind = Requests::kind_of<Request>(), .origin = origin}, request);
    if (batch_.size() >= full_batch) send_batch();
  }
  void flush();

  /// Sends a request that has a reply, and returns the ticket with which to receive that.
  template <class Request>
  std::uint32_t send(Origin origin, const Request& request, int attached_descriptor = -1) {
    const std::uint32_t ticket = new_ticket();
    const std::scoped_lock lock(sending_);
    ++requests_made_;
    append_frame(batch_, {.ticket = ticket, .kind = Requests::kind_of<Request>(), .origin = origin},
                 request);
    send_batch(attached_descriptor);
    return ticket;
  }
  /// Blocks for the answer. Throws a Refusal if it is one, or if the simulator has gone.
  std::string receive(std::uint32_t ticket);

  std::uint64_t requests_made() const { return requests_made_; }
  /// Whether the thread with this id of the kernel's is in `receive`.
  bool is_awaiting(int thread);

  int descriptor() const { return socket_.descriptor(); }

 private:
  static constexpr std::size_t full_batch = 32768;

  struct Answer {
    std::condition_variable changed;
    /// The thread that waits for it, or 0.
    int awaited_by = 0;
    bool arrived = false;
    Status status = Status::ok;
    std::string body;
  };

  std::uint32_t new_ticket();
  void send_batch(int attached_descriptor = -1);
  void read_for_all(std::unique_lock<std::mutex>& lock);

  Socket socket_;
  std::mutex sending_;
  std::string batch_;
  std::atomic<std::uint64_t> requests_made_ = 0;

  // One of the waiting threads reads, and wakes the others as their answers come.
  std::mutex receiving_;
  std::map<std::uint32_t, Answer> answers_;
  std::uint32_t tickets_ = 0;
  bool reading_ = false;
  bool broken_ = false;
  bool reported_idle_ = false;
};

}  // namespace plait::cann
