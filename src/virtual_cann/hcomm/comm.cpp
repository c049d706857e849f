// Finding a communicator, asking about it, and groups of calls.
#include "virtual_cann/hcomm/comm.hpp"

#include <cstring>

namespace plait::cann {
namespace {

struct OpenGroup {
  int depth = 0;
  std::vector<std::function<void(Runtime&)>> deferred;
};
OpenGroup& this_group() { return of_this_thread<OpenGroup>(); }

// Every action runs, since peers may wait for any of them. The first failure is thrown.
void run_together(Runtime& runtime, const std::vector<std::function<void(Runtime&)>>& actions) {
  std::exception_ptr first_failure;
  for (const auto& action : actions) {
    try {
      action(runtime);
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  runtime.post(nullptr, JoinMessages{});
  runtime.flush();
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace

Communication& communication(Runtime& runtime) {
  if (!runtime.communication) runtime.communication = std::make_shared<Communication>();
  return *static_cast<Communication*>(runtime.communication.get());
}

std::shared_ptr<Comm> comm_of(Runtime& runtime, HcclComm handle) {
  return communication(runtime).comms.at(handle);
}

std::shared_ptr<Comm> comm_named(Runtime& runtime, const char* name) {
  required(name, "the communicator's name");
  const Device* device = &runtime.current_device();
  const auto matches = [&](const Comm& comm) { return comm.device == device && comm.name == name; };
  if (auto comm = communication(runtime).comms.find_if(matches)) return comm;
  refuse(Status::not_found, "device {} has no communicator '{}'", device->id, name);
}

void await_members(Runtime& runtime, Comm& comm) {
  if (!comm.complete) runtime.await(comm.device, AwaitMembers{comm.id});
  comm.complete = true;
}

const std::vector<MemberPlace>& places_of(Runtime& runtime, Comm& comm) {
  if (comm.places.empty()) {
    if (!comm.is_sub) await_members(runtime, comm);
    comm.places = runtime.ask(comm.device, ListMembers{comm.id});
  }
  return comm.places;
}

bool has_failed(Runtime& runtime, const Comm& comm, const char* function) {
  try {
    runtime.ask(comm.device, CheckHealth{comm.id});
    return false;
  } catch (const Refusal& failure) {
    report_error(function, failure.what());
    return true;
  }
}

void now_or_at_group_end(Runtime& runtime, std::function<void(Runtime&)> action) {
  if (this_group().depth > 0) return this_group().deferred.push_back(std::move(action));
  run_together(runtime, {std::move(action)});
}

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

HcclResult HcclGroupStart() {
  ++this_group().depth;
  return HCCL_SUCCESS;
}

HcclResult HcclGroupEnd() {
  return enter_hccl(__func__, [](Runtime& runtime) {
    if (this_group().depth == 0) refuse(Status::unsupported, "this thread has started no group");
    if (--this_group().depth == 0) run_together(runtime, std::exchange(this_group().deferred, {}));
  });
}

HcclResult HcclGroupStatusGet(bool* isGroupEnabled) {
  if (isGroupEnabled == nullptr) return HCCL_E_PTR;
  *isGroupEnabled = this_group().depth > 0;
  return HCCL_SUCCESS;
}

HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    required(rankSize, "rankSize") = comm_of(runtime, comm)->size;
  });
}

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank) {
  return enter_hccl(
      __func__, [&](Runtime& runtime) { required(rank, "rank") = comm_of(runtime, comm)->rank; });
}

HcclResult HcclGetCommName(HcclComm comm, char* commName) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::string name = comm_of(runtime, comm)->name;
    std::memcpy(&required(commName, "commName"), name.c_str(), name.size() + 1);
  });
}

HcclResult HcclCommGetHandleWithName(const char* commName, HcclComm* comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    required(comm, "comm") = comm_named(runtime, commName).get();
  });
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult* asyncError) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const bool failed = has_failed(runtime, *comm_of(runtime, comm), "HcclGetCommAsyncError");
    required(asyncError, "asyncError") = failed ? HCCL_E_REMOTE : HCCL_SUCCESS;
  });
}

HcclResult HcclCommSuspend(HcclComm comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) { comm_of(runtime, comm)->suspended = true; });
}

HcclResult HcclCommResume(HcclComm comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> resumed = comm_of(runtime, comm);
    runtime.ask(resumed->device, CheckHealth{resumed->id});
    resumed->suspended = false;
  });
}

HcclResult HcclCommGetStatus(const char* commId, HcclCommStatus* status) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (this_thread().role == ThisThread::Role::kernel &&
        !runtime.traits().primitives.kernel_can_ask_status) {
      refuse(Status::unsupported, "on {}, a kernel cannot ask for a communicator's status",
             runtime.traits().names.brief);
    }
    required(status, "status") = comm_named(runtime, commId)->suspended
                                     ? HCCL_COMM_STATUS_SUSPENDING
                                     : HCCL_COMM_STATUS_READY;
  });
}

HcclResult HcclSetConfig(HcclConfig config, HcclConfigValue configValue) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (config != HCCL_DETERMINISTIC || configValue.value < 0 || configValue.value > 2) {
      refuse(Status::bad_argument, "the one setting is HCCL_DETERMINISTIC, from 0 to 2");
    }
    if (runtime.traits().configuration.has_fixed_determinism || environment("HCCL_DETERMINISTIC"))
      return;
    if (configValue.value > runtime.traits().configuration.highest_determinism) {
      refuse(Status::unsupported, "only on A2 can HcclSetConfig make HCCL_DETERMINISTIC 2");
    }
    Communication& state = communication(runtime);
    state.deterministic = configValue.value;
    // The level also applies to the existing communicators of the thread's device, whatever their
    // configuration said.
    const std::shared_ptr<Context>& context = this_thread().context;
    for (const auto& comm : state.comms.all()) {
      if (context && comm->device != context->device) continue;
      comm->settings.determinism = static_cast<Determinism>(configValue.value);
    }
  });
}

HcclResult HcclGetConfig(HcclConfig config, HcclConfigValue* configValue) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (config != HCCL_DETERMINISTIC)
      refuse(Status::bad_argument, "the one setting is HCCL_DETERMINISTIC");
    required(configValue, "configValue").value =
        runtime.traits().configuration.has_fixed_determinism
            ? 1
            : determinism_level(communication(runtime).deterministic);
  });
}

HcclResult HcclConfigGetInfo(HcclComm comm, HcclConfigType cfgType, uint32_t infoLen, void* info) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const ExpansionMode mode = comm_of(runtime, comm)->settings.expansion_mode;
    if (!runtime.traits().modes.can_be_queried || cfgType != HCCL_CONFIG_TYPE_OP_EXPANSION_MODE) {
      refuse(Status::unsupported, "only the 950's expansion mode can be asked for");
    }
    if (infoLen != sizeof(HcclOpExpansionMode)) refuse(Status::bad_argument, "infoLen is wrong");
    HcclOpExpansionMode& answer = required(static_cast<HcclOpExpansionMode*>(info), "info");
    answer = HCCL_OP_EXPANSION_MODE_AI_CPU;
    if (mode == ExpansionMode::aiv) answer = HCCL_OP_EXPANSION_MODE_AIV;
    if (mode == ExpansionMode::aiv_only) answer = HCCL_OP_EXPANSION_AIV_ONLY;
    if (mode == ExpansionMode::ccu) answer = HCCL_OP_EXPANSION_MODE_CCU_SCHED;
  });
}

uint32_t HcclGetCommConfigCapability() { return HCCL_COMM_CONFIG_RESERVED; }

const char* HcclGetErrorString(HcclResult code) {
  switch (code) {
    case HCCL_SUCCESS: return "no error";
    case HCCL_E_PARA: return "a parameter is wrong";
    case HCCL_E_PTR: return "a pointer is null";
    case HCCL_E_MEMORY:
    case HCCL_E_OOM: return "out of memory";
    case HCCL_E_INTERNAL: return "internal error";
    case HCCL_E_NOT_SUPPORT: return "not supported";
    case HCCL_E_NOT_FOUND: return "not found";
    case HCCL_E_UNAVAIL: return "a resource is unavailable";
    case HCCL_E_TIMEOUT: return "timeout";
    case HCCL_E_OPEN_FILE_FAILURE: return "a file cannot be opened";
    case HCCL_E_RUNTIME: return "the runtime has failed";
    case HCCL_E_DRV: return "the driver has failed";
    case HCCL_E_AGAIN: return "try again";
    case HCCL_E_REMOTE: return "a peer or a link has failed";
    case HCCL_E_SUSPENDING: return "the communicator is suspended";
    default: return "an error that the virtual CANN never gives";
  }
}
