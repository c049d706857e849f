#include "virtual_cann/runtime/connection.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "virtual_cann/runtime/idle_detection.hpp"

namespace plait::cann {

void Connection::flush() {
  const std::scoped_lock lock(sending_);
  send_batch();
}

// A failure to send is ignored: if the simulator has gone, the next `receive` reports that.
void Connection::send_batch(int attached_descriptor) {
  socket_.send(batch_, attached_descriptor);
  batch_.clear();
}

std::uint32_t Connection::new_ticket() {
  const std::scoped_lock lock(receiving_);
  if (++tickets_ == 0) ++tickets_;
  answers_[tickets_];
  return tickets_;
}

std::string Connection::receive(std::uint32_t ticket) {
  std::unique_lock lock(receiving_);
  Answer& answer = answers_.at(ticket);
  answer.awaited_by = gettid();
  while (!answer.arrived && !broken_) {
    if (reading_) {
      answer.changed.wait(lock);
    } else {
      read_for_all(lock);
    }
  }
  const Status status = answer.arrived ? answer.status : Status::remote;
  const bool arrived = answer.arrived;
  std::string body = std::move(answer.body);
  answers_.erase(ticket);
  for (auto& [other_ticket, other] : answers_) {
    if (reading_ || other.awaited_by == 0 || other.arrived) continue;
    other.changed.notify_one();
    break;
  }
  if (status == Status::ok) return body;
  throw Refusal(status, arrived ? decoded<std::string>(body) : "the simulator has ended");
}

bool Connection::is_awaiting(int thread) {
  const std::scoped_lock lock(receiving_);
  return std::ranges::any_of(answers_, [&](const auto& entry) {
    return entry.second.awaited_by == thread && !entry.second.arrived;
  });
}

void Connection::read_for_all(std::unique_lock<std::mutex>& lock) {
  constexpr int quiet_ms = 300;
  reading_ = true;
  const int waits = static_cast<int>(answers_.size());
  lock.unlock();
  pollfd readable{socket_.descriptor(), POLLIN};
  const int events = poll(&readable, 1, quiet_ms);
  const bool alive = events <= 0 || socket_.receive();
  if (events == 0) {
    const bool idle = other_threads_are_blocked();
    if (std::exchange(reported_idle_, idle) || idle) {
      post({}, ProcessIdle{idle ? waits : -1});
      flush();
    }
  }
  lock.lock();
  reading_ = false;
  broken_ = !alive;
  while (const std::optional<Frame> frame = socket_.next()) {
    Answer& answer = answers_.at(frame->envelope.ticket);
    answer.arrived = true;
    answer.status = frame->envelope.status;
    answer.body = frame->body;
    answer.changed.notify_one();
  }
}

}  // namespace plait::cann
