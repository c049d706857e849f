// Streams, and the worker that runs a stream's kernels and host functions when it reaches them.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "virtual_cann/runtime/runtime.hpp"

namespace plait::cann {

/// Enqueues something on a stream.
using StreamWork = std::function<void(Runtime&, Stream&)>;

struct Stream : std::enable_shared_from_this<Stream> {
  /// A kernel or a host function. It starts at the mark `reached`, and opens `gate` on returning.
  struct WorkerTask {
    ThisThread::Role role;
    /// Runs without the lock. What it throws fails the stream.
    std::function<void()> run;
    MarkId reached{};
    MarkId gate{};
  };

  Device* device = nullptr;
  QueueId queue{};
  bool destroyed = false;
  /// The graph that it is being captured for, and its place among the branches of that.
  std::shared_ptr<Graph> capture;
  std::size_t branch = 0;

  /// For compute operators: the count of the process's requests at which all of the stream's work
  /// had moved its data, and how many operators have been added since it last caught up.
  std::uint64_t up_to_date_at = 0;
  int pending_operators = 0;
  /// The operator that is being added comes from a graph.
  bool is_replaying = false;
  bool notes_overflows = false;

  bool has_worker = false;
  std::deque<WorkerTask> worker_tasks;
  std::condition_variable worker_tasks_changed;
};

std::shared_ptr<Stream> create_stream(Runtime& runtime, Device& device);
/// A stream whose queue exists already.
std::shared_ptr<Stream> stream_over(Runtime& runtime, Device& device, QueueId queue);
/// Null is the default stream of the calling thread's device.
std::shared_ptr<Stream> stream_of(Runtime& runtime, const void* handle);
/// Unless it is forced, it lets the stream's work finish.
void destroy_stream(Runtime& runtime, const std::shared_ptr<Stream>& stream, bool forced);

/// Enqueues the work now, or if the stream is capturing, adds it to the captured graph.
void submit(Runtime& runtime, Stream& stream, StreamWork work);
/// Makes the stream wait while its worker runs the task.
void submit_to_worker(Runtime& runtime, Stream& stream, Stream::WorkerTask task);
void require_not_capturing(const Stream& stream, const char* what);

/// Throws the stream's failure, if it has one. A poll does not block.
MarkState synchronize(Runtime& runtime, const Stream& stream, bool poll = false);

/// A limit on the host's wait. It is in simulated time, so that a slow laptop does not trip it.
class HostTimeout {
 public:
  /// It starts now. -1 is no limit, and `error` is the result once it has passed.
  HostTimeout(Runtime& runtime, const Device& device, std::int32_t milliseconds, int error);

  void await(Synchronize request) const;
  void await(const Stream& stream) const;

 private:
  Runtime& runtime_;
  const Device& device_;
  std::int32_t milliseconds_;
  int error_;
  Seconds start_ = 0;
};

/// Waits for the stream's work. A failure is logged, and not thrown.
void drain(Runtime& runtime, const Stream& stream);

}  // namespace plait::cann
