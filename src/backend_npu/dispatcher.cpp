#include "backend_npu/dispatcher.hpp"

#include <fmt/core.h>
#include <hccl/hcomm_primitives.h>

#include <limits>
#include <map>
#include <mutex>
#include <utility>

#include "backend_npu/status.hpp"
#include "cann_abi/unpublished.hpp"

namespace plait::npu {
namespace {

// The dispatcher that we have given to this thread, which had none. hcomm cannot take it away
// again, so it is remembered in order to treat the thread as still having none.
thread_local void* lent_dispatcher = nullptr;

}  // namespace

Dispatcher::Dispatcher(Chip chip, std::string name)
    : name_(std::move(name)), records_(traits_of(chip).primitives.host_launches_graphs) {
  if (!traits_of(chip).primitives.has_dispatcher) return;
  if (!FindDispatcherByCommId(&context_, name_.c_str())) {
    throw Unsupported(fmt::format("hcomm has no dispatcher for communicator '{}'", name_));
  }
  if (!records_) return;
  std::int32_t device = 0;
  check_acl(aclrtGetDevice(&device), "aclrtGetDevice");

  static std::mutex mutex;
  static std::map<std::pair<void*, std::string>, std::weak_ptr<Users>> all_users;
  const std::lock_guard lock(mutex);
  std::erase_if(all_users, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Users>& known = all_users[{context_, name_}];
  users_ = known.lock();
  if (!users_) known = users_ = std::make_shared<Users>(device);
  if (users_->first_device != device) users_->several = true;
}

void Dispatcher::set_graph_timeout(std::uint32_t seconds) const {
  if (!records_) return;
  // A graph's limit has 16 bits, and hcomm turns 0 into no limit.
  const int limit =
      seconds > std::numeric_limits<std::uint16_t>::max() ? 0 : static_cast<int>(seconds);
  check_hccl(HcclSetExecTimeOut(DispatcherOfCtx(context_), limit), "HcclSetExecTimeOut");
}

// A batch that opens outside the single-operator workflow turns recording off, and so does its end.
void Dispatcher::stop_recording() const {
  if (!records_ || is_shared()) return;
  const HcclWorkflowMode workflow = GetWorkflowMode();
  SetWorkflowMode(HcclWorkflowMode::HCCL_WORKFLOW_MODE_OPS_KERNEL_INFO_LIB);
  const std::int32_t started = HcommBatchModeStart("");
  const std::int32_t ended = HcommBatchModeEnd("");
  SetWorkflowMode(workflow);
  check_hccl(started != 0 ? started : ended, "leaving batch mode");
}

Dispatcher::Selection::Selection(const Dispatcher& dispatcher) {
  if (dispatcher.context_ == nullptr) return;
  // No communicator has an empty name, so this leaves a thread that has none as it is.
  void* const current = GetDispatcherCtx("");
  check_hccl(SetDispatcherCtx(dispatcher.context_), "SetDispatcherCtx");
  if (current == nullptr || current == lent_dispatcher) {
    lent_dispatcher = dispatcher.context_;
  } else {
    previous_ = current;
  }
}

Dispatcher::Selection::~Selection() {
  if (previous_ != nullptr) SetDispatcherCtx(previous_);
}

}  // namespace plait::npu
