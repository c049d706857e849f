#include "virtual_cann/runtime/python_hooks.h"

#include <atomic>

#include "virtual_cann/runtime/idle_detection.hpp"
#include "virtual_cann/runtime/runtime.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

std::atomic<PlaitSimDescriber> the_describer = nullptr;

}  // namespace

// The describer waits for the interpreter's lock, whose holder may be waiting for ours.
void plait::cann::ask_for_description(const std::string& communicator) {
  if (const PlaitSimDescriber describer = the_describer) {
    Runtime::unlocked([&] { describer(communicator.c_str()); });
  }
}

void PlaitSimSetDescriber(PlaitSimDescriber describer) { the_describer = describer; }

aclError PlaitSimDescribeCall(const char* line, const char* group, const char* reduction) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.post(nullptr, CallDescription{&required(line, "line"), &required(group, "group"),
                                          &required(reduction, "reduction")});
  });
}

int PlaitSimGetThreadState(int thread) {
  ThreadState state = ThreadState::running;
  if (!has_joined_job()) return static_cast<int>(state);
  enter(__func__, [&](Runtime& runtime) {
    state = runtime.is_awaiting(thread) ? ThreadState::in_simulator : state_of_thread(thread);
  });
  return static_cast<int>(state);
}

aclError PlaitSimReportStall(const char* line) {
  if (!has_joined_job()) return ACL_SUCCESS;
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.post(nullptr, ProcessStalled{&required(line, "line")});
    runtime.flush();
  });
}
