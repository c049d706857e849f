#include "virtual_cann/runtime/stream.hpp"

#include <thread>

#include "virtual_cann/runtime/capture.hpp"

namespace plait::cann {
namespace {

// Returns why the task failed, or an empty string.
std::string perform(Runtime& runtime, const Stream& stream, const Stream::WorkerTask& task) {
  const bool is_kernel = task.role == ThisThread::Role::kernel;
  std::string failure;
  if (is_kernel) runtime.memory.begin_kernel(*stream.device);
  try {
    Runtime::unlocked(task.run);
  } catch (const std::exception& error) {
    failure = error.what();
  } catch (...) {
    failure = "a kernel or a host function has thrown an exception";
  }
  if (is_kernel) runtime.memory.end_kernel(*stream.device);
  return failure;
}

void run_errands(Runtime& runtime, const std::shared_ptr<Stream>& stream) {
  ThisThread& thread = this_thread();
  thread.context = std::make_shared<Context>(Context{stream->device});
  std::unique_lock lock(runtime_mutex());
  while (true) {
    stream->worker_tasks_changed.wait(
        lock, [&] { return stream->destroyed || !stream->worker_tasks.empty(); });
    if (stream->worker_tasks.empty()) return;
    const Stream::WorkerTask task = std::move(stream->worker_tasks.front());
    stream->worker_tasks.pop_front();
    thread.role = task.role;
    std::string failure;
    try {
      runtime.await(stream->device, Synchronize{.mark = task.reached, .forget = true});
      failure = perform(runtime, *stream, task);
    } catch (const Refusal& refusal) {
      // The stream has failed before this task, and keeps that first reason.
      failure = refusal.what();
    }
    runtime.post(stream->device, OpenGate{stream->queue, task.gate, failure});
    runtime.flush();
  }
}

MarkId mark_end_of(Runtime& runtime, const Stream& stream) {
  require_not_capturing(stream, "a synchronisation");
  const MarkId mark = runtime.new_mark();
  runtime.post(stream.device, RecordMark{stream.queue, mark});
  return mark;
}

}  // namespace

std::shared_ptr<Stream> create_stream(Runtime& runtime, Device& device) {
  return stream_over(runtime, device, runtime.ask(&device, AddQueue{}));
}

std::shared_ptr<Stream> stream_over(Runtime& runtime, Device& device, QueueId queue) {
  auto stream = std::make_shared<Stream>();
  stream->device = &device;
  stream->queue = queue;
  runtime.streams.add(stream);
  return stream;
}

std::shared_ptr<Stream> stream_of(Runtime& runtime, const void* handle) {
  if (handle != nullptr) return runtime.streams.at(handle);
  Device& device = runtime.current_device();
  if (!device.default_stream) device.default_stream = create_stream(runtime, device);
  return device.default_stream;
}

void destroy_stream(Runtime& runtime, const std::shared_ptr<Stream>& stream, bool forced) {
  runtime.streams.remove(stream.get());
  // A reset of the device ends a capture, which must then forbid nothing any more.
  if (const auto graph = std::exchange(stream->capture, nullptr)) graph->is_capturing = false;
  if (!forced) drain(runtime, *stream);
  if (std::exchange(stream->destroyed, true)) return;
  stream->worker_tasks_changed.notify_all();
  runtime.post(stream->device, RemoveQueue{stream->queue});
  runtime.flush();
}

void submit(Runtime& runtime, Stream& stream, StreamWork work) {
  if (stream.capture) return capture_work(stream, std::move(work));
  work(runtime, stream);
  runtime.flush();
}

void submit_to_worker(Runtime& runtime, Stream& stream, Stream::WorkerTask task) {
  submit(runtime, stream, [task = std::move(task)](Runtime& now, Stream& on) {
    if (!on.has_worker) std::thread(run_errands, std::ref(now), on.shared_from_this()).detach();
    on.has_worker = true;
    Stream::WorkerTask& next = on.worker_tasks.emplace_back(task);
    next.reached = now.new_mark();
    next.gate = now.new_mark();
    now.post(on.device,
             AddGate{on.queue, next.reached, next.gate, next.role == ThisThread::Role::kernel});
    on.worker_tasks_changed.notify_all();
  });
}

void require_not_capturing(const Stream& stream, const char* what) {
  if (!stream.capture) return;
  refuse_with(ACL_ERROR_RT_STREAM_CAPTURED, fmt::format("a capturing stream cannot take {}", what));
}

MarkState synchronize(Runtime& runtime, const Stream& stream, bool poll) {
  const MarkId mark = mark_end_of(runtime, stream);
  return runtime.await(stream.device, Synchronize{.mark = mark, .poll = poll, .forget = true});
}

HostTimeout::HostTimeout(Runtime& runtime, const Device& device, std::int32_t milliseconds,
                         int error)
    : runtime_(runtime), device_(device), milliseconds_(milliseconds), error_(error) {
  if (milliseconds == 0 || milliseconds < -1) {
    refuse(Status::bad_argument, "a timeout is positive, or -1 for none, and not {}", milliseconds);
  }
  if (milliseconds > 0) start_ = runtime.ask(&device, ReadClock{});
}

void HostTimeout::await(Synchronize request) const {
  const Seconds limit = milliseconds_ * 1e-3;
  if (limit > 0) request.deadline = start_ + limit;
  std::string cause;
  try {
    MarkState state = runtime_.await(&device_, request);
    if (state.reached) return;
    cause = std::move(state.delay);
  } catch (const Refusal& refusal) {
    // Work that can never end would have failed only after HCCL's own timeout.
    if (refusal.status() != Status::timeout || limit < 0 || limit > device_.exec_timeout) throw;
    cause = refusal.what();
  }
  refuse_with(error_, fmt::format("the caller's timeout of {:g} s has passed: {}", limit, cause));
}

void HostTimeout::await(const Stream& stream) const {
  await(Synchronize{.mark = mark_end_of(runtime_, stream), .forget = true});
}

void drain(Runtime& runtime, const Stream& stream) {
  try {
    synchronize(runtime, stream);
  } catch (const Refusal& refusal) {
    report_error("earlier work", refusal.what());
  }
}

}  // namespace plait::cann
