// What Plait and `plait-simgrid`, the process that holds SimGrid's engine, say to each other.
//
// They share a stream socket and come from one build, so values travel as their bytes. Plait sends
// the Platform, and then any number of requests, each of which gets one reply.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "backend_sim/network/solver.hpp"

namespace plait::sim::protocol {

struct NewFlow {
  std::uint64_t id = 0;
  double limit = 0;
  std::uint64_t bytes = 0;
  /// How many of the request's uses, following those of the flow before, are its own.
  std::uint64_t uses = 0;
};

/// Adds resources, cancels flows, starts others, and then runs the clock until a flow ends or
/// `until` is reached.
struct Request {
  /// In seconds. It may be infinite.
  double until = 0;
  bool wants_loads = false;
  std::vector<std::uint64_t> cancelled;
  std::vector<NewFlow> started;
  std::vector<Use> uses;
  /// The capacities of new resources.
  std::vector<double> added;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(until, wants_loads, cancelled, started, uses, added);
  }
};

struct Reply {
  double now = 0;
  std::vector<std::uint64_t> ended;
  /// For each resource, if they were asked for.
  std::vector<double> loads;
  /// The bytes that each cancelled flow had left.
  std::vector<double> remaining;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(now, ended, loads, remaining);
  }
};

struct Platform {
  /// No more than this may be added.
  std::uint64_t most_resources = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(most_resources);
  }
};

/// Sends and receives the messages above. Each call returns false if the other side has gone.
class Connection {
 public:
  explicit Connection(int socket) : socket_(socket) {}

  template <class Message>
  bool send(Message& message) {
    buffer_.resize(sizeof(std::uint64_t));
    message.fields([this](const auto&... fields) { (this->write(fields), ...); });
    const std::uint64_t size = buffer_.size() - sizeof size;
    std::memcpy(buffer_.data(), &size, sizeof size);
    // MSG_NOSIGNAL, because SIGPIPE would end the program that uses Plait.
    return transfer(buffer_, [this](std::span<std::byte> rest) {
      return ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    });
  }

  template <class Message>
  bool receive(Message& message) {
    const auto receive_some = [this](std::span<std::byte> rest) {
      return ::recv(socket_, rest.data(), rest.size(), 0);
    };
    std::uint64_t size = 0;
    if (!transfer(std::as_writable_bytes(std::span(&size, 1)), receive_some)) return false;
    buffer_.resize(size);
    if (!transfer(buffer_, receive_some)) return false;
    position_ = 0;
    message.fields([this](auto&... fields) { (this->read(fields), ...); });
    return true;
  }

 private:
  template <class Call>
  static bool transfer(std::span<std::byte> rest, Call&& call) {
    while (!rest.empty()) {
      const auto count = call(rest);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      rest = rest.subspan(static_cast<std::size_t>(count));
    }
    return true;
  }

  template <class T>
  void write(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    const std::size_t end = buffer_.size();
    buffer_.resize(end + sizeof value);
    std::memcpy(&buffer_[end], &value, sizeof value);
  }
  template <class T>
  void write(const std::vector<T>& values) {
    write(values.size());
    for (const T& value : values) write(value);
  }

  template <class T>
  void read(T& value) {
    std::memcpy(&value, &buffer_[position_], sizeof value);
    position_ += sizeof value;
  }
  template <class T>
  void read(std::vector<T>& values) {
    std::size_t count = 0;
    read(count);
    values.resize(count);
    for (T& value : values) read(value);
  }

  int socket_;
  std::vector<std::byte> buffer_;
  std::size_t position_ = 0;
};

}  // namespace plait::sim::protocol
