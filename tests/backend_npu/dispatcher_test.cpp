// Over an hcomm that finds dispatchers by name alone, as the vendor's does. The virtual CANN gives
// each rank its own.
#include "backend_npu/dispatcher.hpp"

#include <acl/acl_rt.h>
#include <gtest/gtest.h>
#include <hcomm_primitives.h>

#include <map>
#include <thread>

#include "cann_abi/unpublished.hpp"

namespace {

std::map<std::string, char> dispatchers;
std::int32_t current_device = 0;
thread_local void* threads_dispatcher = nullptr;
int batches_ended = 0;
int graph_timeout = 1836;

}  // namespace

aclError aclrtGetDevice(int32_t* deviceId) {
  *deviceId = current_device;
  return ACL_SUCCESS;
}
bool FindDispatcherByCommId(void** ctx, const char* commId) {
  *ctx = &dispatchers[commId];
  return true;
}
void* GetDispatcherCtx(const char*) { return threads_dispatcher; }
HcclResult SetDispatcherCtx(void* ctx) {
  threads_dispatcher = ctx;
  return HCCL_SUCCESS;
}
void* DispatcherOfCtx(void* ctx) { return ctx; }
HcclResult HcclSetExecTimeOut(void*, int32_t execTimeOut) {
  graph_timeout = execTimeOut;
  return HCCL_SUCCESS;
}
HcclWorkflowMode GetWorkflowMode() { return HcclWorkflowMode::HCCL_WORKFLOW_MODE_OP_BASE; }
HcclResult SetWorkflowMode(HcclWorkflowMode) { return HCCL_SUCCESS; }
int32_t HcommBatchModeStart(const char*) { return 0; }
int32_t HcommBatchModeEnd(const char*) {
  ++batches_ended;
  return 0;
}

namespace plait::npu {
namespace {

TEST(Dispatcher, ThatRanksOfOneProcessShareGetsNoBatch) {
  const Dispatcher first(Chip::a2, "world");
  const Dispatcher other(Chip::a2, "other");
  EXPECT_FALSE(first.is_shared());
  ++current_device;
  const Dispatcher second(Chip::a2, "world");
  EXPECT_TRUE(first.is_shared());
  EXPECT_TRUE(second.is_shared());
  EXPECT_FALSE(other.is_shared());

  first.stop_recording();
  EXPECT_EQ(batches_ended, 0);
  other.stop_recording();
  EXPECT_EQ(batches_ended, 1);
}

TEST(Dispatcher, GetsNoLimitForATimeoutThatAGraphCannotHold) {
  const Dispatcher dispatcher(Chip::a2, "timed");
  dispatcher.set_graph_timeout(65'535);
  EXPECT_EQ(graph_timeout, 65'535);
  dispatcher.set_graph_timeout(65'536);
  EXPECT_EQ(graph_timeout, 0);
}

TEST(Dispatcher, AThreadGetsItsOwnBackButKeepsTheLastIfItHadNone) {
  const Dispatcher a(Chip::a2, "a");
  const Dispatcher b(Chip::a2, "b");
  const auto use_both = [&] {
    for (const auto& [dispatcher, name] : {std::pair{&a, "a"}, {&b, "b"}}) {
      const Dispatcher::Selection selected(*dispatcher);
      EXPECT_EQ(threads_dispatcher, &dispatchers[name]);
    }
    return threads_dispatcher;
  };
  std::jthread([&] { EXPECT_EQ(use_both(), &dispatchers["b"]); }).join();
  std::jthread([&] {
    threads_dispatcher = &dispatchers["own"];
    EXPECT_EQ(use_both(), &dispatchers["own"]);
  }).join();
}

}  // namespace
}  // namespace plait::npu
