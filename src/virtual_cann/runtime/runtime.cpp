#include "virtual_cann/runtime/runtime.hpp"

#include <acl/acl_base.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/base/log.hpp"
#include "virtual_cann/runtime/visible_devices.hpp"

namespace plait::cann {
namespace {

// Never destroyed, since other threads may use it while the process exits.
Runtime* the_runtime = nullptr;

void prepare_for_forks() {
  const auto in_parent = [] { runtime_mutex().unlock(); };
  const auto in_child = [] {
    if (the_runtime != nullptr) std::exchange(the_runtime, nullptr)->close_descriptors();
    this_thread().context = nullptr;
    this_thread().locals.clear();
    runtime_mutex().unlock();
  };
  pthread_atfork([] { runtime_mutex().lock(); }, in_parent, in_child);
}

Runtime& joined_runtime() {
  static std::once_flag prepared;
  std::call_once(prepared, prepare_for_forks);
  if (the_runtime == nullptr) the_runtime = new Runtime;
  return *the_runtime;
}

int acl_error_of(Status status) {
  switch (status) {
    case Status::ok: return ACL_SUCCESS;
    case Status::bad_argument: return ACL_ERROR_RT_PARAM_INVALID;
    case Status::null_pointer: return ACL_ERROR_INVALID_PARAM;
    case Status::unsupported: return ACL_ERROR_RT_FEATURE_NOT_SUPPORT;
    case Status::not_found: return ACL_ERROR_RT_KERNEL_LOOKUP;
    case Status::unavailable: return ACL_ERROR_RT_NO_STREAM_RESOURCE;
    case Status::timeout: return ACL_ERROR_RT_FFTS_PLUS_TIMEOUT;
    case Status::unreadable_file: return ACL_ERROR_INVALID_FILE;
    case Status::no_device: return ACL_ERROR_RT_CONTEXT_NULL;
    case Status::bad_device: return ACL_ERROR_RT_INVALID_DEVICEID;
    case Status::busy: return ACL_ERROR_RT_EVENT_NOT_COMPLETE;
    case Status::remote: return ACL_ERROR_RT_SUSPECT_REMOTE_ERROR;
    case Status::out_of_memory: return ACL_ERROR_RT_MEMORY_ALLOCATION;
    case Status::suspended:
    case Status::internal: break;
  }
  return ACL_ERROR_RT_INTERNAL_ERROR;
}

}  // namespace

std::mutex& runtime_mutex() {
  static std::mutex mutex;
  return mutex;
}

bool has_joined_job() {
  const std::scoped_lock lock(runtime_mutex());
  return the_runtime != nullptr;
}

// Destructors of static objects run after the main thread's ThreadExitHook, and may still call the
// runtime. So the state is not itself a thread-local object.
ThisThread& this_thread() {
  static std::atomic<ThreadId> threads_seen = 0;
  thread_local ThisThread* state = nullptr;
  struct ThreadExitHook {
    ~ThreadExitHook() {
      const std::scoped_lock lock(runtime_mutex());
      if (the_runtime != nullptr) {
        the_runtime->post(nullptr, EndThread{});
        the_runtime->flush();
      }
      // The main thread keeps its device for those destructors.
      if (syscall(SYS_gettid) != getpid()) delete std::exchange(state, nullptr);
    }
  };
  if (state == nullptr) {
    state = new ThisThread{++threads_seen};
    thread_local const ThreadExitHook exit_hook;
  }
  return *state;
}

Runtime::Runtime() : job_(join_job(memory.file())), marks_made_(job_.welcome.first_id) {
  for (const auto& [rank, physical_id] : job_.welcome.devices) {
    devices_.push_back({.id = job_.welcome.spans_servers ? rank : physical_id,
                        .rank = rank,
                        .physical_id = physical_id,
                        .saturates = traits().arithmetic.always_saturates});
  }
  std::ranges::sort(devices_, {}, &Device::id);
  // An empty list is a list too, and hides every device.
  const char* list = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (list == nullptr) return;
  std::vector<int> present(devices_.size());
  std::ranges::transform(devices_, present.begin(), &Device::id);
  const VisibleIds visible = visible_ids(list, present);
  why_no_device_ = visible.refusal;
  std::erase_if(devices_,
                [&](const Device& one) { return std::ranges::count(visible.ids, one.id) == 0; });
  for (int id = 0; Device & device : devices_) device.id = id++;
}

std::vector<Device>& Runtime::devices() {
  if (devices_.empty()) refuse_with(ACL_ERROR_RT_NO_DEVICE, why_no_device_);
  return devices_;
}

// Where a topology leaves gaps among a server's devices, they can also be counted from 0.
Device& Runtime::device(int id) {
  const auto named = std::ranges::find(devices_, id, &Device::id);
  if (named != devices_.end()) return *named;
  if (id >= 0 && std::cmp_less(id, devices_.size())) return devices_[id];
  if (devices_.empty()) refuse(Status::bad_device, "there is no device {}: {}", id, why_no_device_);
  refuse(Status::bad_device, "there is no device {}: this process sees {}", id, devices_.size());
}

Device& Runtime::current_device() {
  const std::shared_ptr<Context>& context = this_thread().context;
  if (!context || context->device == nullptr) {
    refuse(Status::no_device, "this thread has no device: call aclrtSetDevice first");
  }
  return *context->device;
}

void Runtime::select(const std::shared_ptr<Context>& context) {
  this_thread().context = context;
  post(context->device, SelectDevice{});
  flush();
}

void Runtime::unlocked(const std::function<void()>& action) {
  struct Relock {
    ~Relock() { runtime_mutex().lock(); }
  };
  runtime_mutex().unlock();
  const Relock afterwards;
  action();
}

void Runtime::close_descriptors() const { close(job_.connection->descriptor()); }

Origin Runtime::origin(const Device* device) {
  const ThisThread& thread = this_thread();
  return {device != nullptr ? device->rank : no_peer, thread.id,
          thread.role != ThisThread::Role::program};
}

// All threads of a job that has failed get the same long report, so a repeat is not logged.
void report_error(const char* function, const char* reason) {
  static auto* const last_reported = new std::string;
  this_thread().last_message = fmt::format("{}: {}", function, reason);
  if (std::exchange(*last_reported, reason) == reason) return;
  log::error("{}", this_thread().last_message);
  if (the_runtime == nullptr) return;
  the_runtime->post(nullptr, ErrorReturned{function});
  the_runtime->flush();
}

Status enter(const char* function, const std::function<void(Runtime&)>& body) noexcept {
  const std::scoped_lock lock(runtime_mutex());
  try {
    if (this_thread().role == ThisThread::Role::host_function) {
      refuse(Status::unsupported, "a host function must not call the runtime");
    }
    body(joined_runtime());
    return Status::ok;
  } catch (const Refusal& refusal) {
    report_error(function, refusal.what());
    return refusal.status();
  } catch (const std::exception& error) {
    report_error(function, error.what());
    return dynamic_cast<const InputError*>(&error) != nullptr ? Status::bad_argument
                                                              : Status::internal;
  }
}

int enter_acl(const char* function, const std::function<void(Runtime&)>& body) noexcept {
  int own_code = ACL_SUCCESS;
  const Status status = enter(function, [&](Runtime& runtime) {
    try {
      body(runtime);
    } catch (const RuntimeRefusal& refusal) {
      own_code = refusal.error();
      throw;
    }
  });
  const int error = own_code != ACL_SUCCESS ? own_code : acl_error_of(status);
  if (error != ACL_SUCCESS) this_thread().last_error = error;
  return error;
}

}  // namespace plait::cann
