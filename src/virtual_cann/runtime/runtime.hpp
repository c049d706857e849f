// The state of the virtual CANN in a program's process, under one lock. libhcomm.so uses it too.
#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "virtual_cann/runtime/address_space.hpp"
#include "virtual_cann/runtime/handles.hpp"
#include "virtual_cann/runtime/job.hpp"

namespace plait::cann {

struct Device;
struct Event;
struct Graph;
struct Kernel;
struct KernelBinary;
struct Stream;

struct Context {
  Device* device = nullptr;
  /// By aclSysParamOpt.
  std::map<int, std::int64_t> parameters{};
};

struct Device {
  /// The number by which the program selects it.
  int id = 0;
  /// Its rank in the simulated cluster.
  Rank rank = 0;
  int physical_id = 0;
  /// Calls of aclrtSetDevice that no reset has matched.
  int users = 0;
  bool saturates = false;
  /// The shortest HCCL_EXEC_TIMEOUT of its communicators.
  Seconds exec_timeout = std::numeric_limits<Seconds>::infinity();
  std::shared_ptr<Context> default_context{};
  std::shared_ptr<Stream> default_stream{};
};

/// What belongs to one thread of the operating system.
struct ThisThread {
  enum class Role { program, host_function, kernel };

  ThreadId id = 0;
  Role role = Role::program;
  std::shared_ptr<Context> context;
  int last_error = 0;
  std::string last_message;
  /// Called when a kernel returns. It resets libhcomm.so's state for the thread, and returns what
  /// the kernel has left open, or an empty string.
  std::string (*after_kernel)() = nullptr;
  std::map<const void*, std::shared_ptr<void>> locals;
};
ThisThread& this_thread();

/// The calling thread's own object of type T. A thread_local would already be destroyed when the
/// destructors of a program's static objects call the runtime.
template <class T>
T& of_this_thread() {
  static char key = 0;
  std::shared_ptr<void>& kept = this_thread().locals[&key];
  if (!kept) kept = std::make_shared<T>();
  return *static_cast<T*>(kept.get());
}

class Runtime {
 public:
  Runtime();

  Chip chip() const { return job_.welcome.chip; }
  const ChipTraits& traits() const { return traits_of(chip()); }
  const std::string& soc_name() const { return job_.welcome.soc_name; }
  const std::string& job() const { return job_.welcome.job; }
  /// The first of a block of ids that is new in the whole job.
  std::uint64_t new_ids() { return job_.welcome.first_id += ids_per_block; }
  MarkId new_mark() { return MarkId{++marks_made_}; }

  /// Refuses if ASCEND_RT_VISIBLE_DEVICES leaves none.
  std::vector<Device>& devices();
  Device& device(int id);
  /// The calling thread's.
  Device& current_device();
  void select(const std::shared_ptr<Context>& context);

  template <class Request>
  void post(const Device* device, const Request& request) {
    job_.connection->post(origin(device), request);
  }
  void flush() { job_.connection->flush(); }
  std::uint64_t requests_made() const { return job_.connection->requests_made(); }
  /// For a request that is answered at once.
  template <class Request>
  typename Request::Reply ask(const Device* device, const Request& request) {
    const std::uint32_t ticket = job_.connection->send(origin(device), request);
    return decoded<typename Request::Reply>(job_.connection->receive(ticket));
  }
  /// For a request that may block. The lock is released meanwhile, so other threads may change
  /// anything.
  template <class Request>
  typename Request::Reply await(const Device* device, const Request& request) {
    const std::uint32_t ticket = job_.connection->send(origin(device), request);
    std::string reply;
    unlocked([&] { reply = job_.connection->receive(ticket); });
    return decoded<typename Request::Reply>(reply);
  }
  /// Whether the thread with this id of the kernel's waits for a reply.
  bool is_awaiting(int thread) const { return job_.connection->is_awaiting(thread); }
  static void unlocked(const std::function<void()>& action);
  /// For the child of a fork: its copy of the socket would hide the parent's exit from the
  /// simulator.
  void close_descriptors() const;

  AddressSpace memory{*this};
  Handles<Context> contexts{"context"};
  Handles<Stream> streams{"stream"};
  Handles<Event> events{"event"};
  Handles<Graph> graphs{"captured model"};
  Handles<KernelBinary> binaries{"binary"};
  Handles<Kernel> kernels{"kernel"};
  /// The file and the dlopen handle of each loaded library, by device, descriptor and name.
  std::map<std::string, std::pair<File, void*>> kernel_libraries;
  Handles<Allocation> physical_memory{"handle of physical memory"};
  /// Addresses for such memory, by their start.
  std::map<std::uintptr_t, Bytes> reservations;
  bool initialised = false;
  /// By aclSysParamOpt, and by aclCompileOpt. Only ACL_OP_JIT_COMPILE has a value at first.
  std::map<int, std::int64_t> parameters;
  std::map<int, std::string> compiler_options{{10, "disable"}};
  /// What libhcomm.so keeps, so that it too is dropped in the child of a fork.
  std::shared_ptr<void> communication;

 private:
  static Origin origin(const Device* device);

  Membership job_;
  std::vector<Device> devices_;
  std::string why_no_device_;
  std::uint64_t marks_made_;
};

std::mutex& runtime_mutex();
bool has_joined_job();

/// A refusal for which the vendor's runtime has a code of its own. To HCCL it is HCCL_E_RUNTIME.
class RuntimeRefusal : public Refusal {
 public:
  RuntimeRefusal(int error, const std::string& reason)
      : Refusal(Status::no_device, reason), error_(error) {}
  int error() const { return error_; }

 private:
  int error_;
};

[[noreturn]] inline void refuse_with(int acl_error, const std::string& reason) {
  throw RuntimeRefusal(acl_error, reason);
}

/// Lets a Python program describe the calling thread's next use of the communicator. The lock is
/// released meanwhile.
void ask_for_description(const std::string& communicator);

/// Logs it, and keeps it for aclGetRecentErrMsg. The caller holds the lock.
void report_error(const char* function, const char* reason);

/// The body of an entry point. It runs under the lock, after the process has joined its job. What
/// it throws is logged, kept for aclGetRecentErrMsg, and returned.
Status enter(const char* function, const std::function<void(Runtime&)>& body) noexcept;
/// Likewise, for an entry point that returns an aclError.
int enter_acl(const char* function, const std::function<void(Runtime&)>& body) noexcept;

}  // namespace plait::cann
