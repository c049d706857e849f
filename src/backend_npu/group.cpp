#include "backend_npu/group.hpp"

#include <algorithm>
#include <future>
#include <map>
#include <memory>

#include "backend_npu/registry.hpp"

namespace plait::npu {
namespace {

// A plain pointer has no destructor, so groups still work within the destructors of a program's
// static objects.
thread_local CallGroup* open_group = nullptr;

using Chain = std::vector<const CallGroup::Deferred*>;

/// Calls that share a communicator or a stream keep their order, and the rest may pass each other.
std::map<std::size_t, Chain> chains_of(const std::deque<CallGroup::Deferred>& calls) {
  std::map<const void*, std::size_t> chain_of;
  for (std::size_t at = 0; at < calls.size(); ++at) {
    const std::size_t kept = chain_of.try_emplace(calls[at].call.comm, at).first->second;
    const std::size_t merged = chain_of.try_emplace(calls[at].call.stream, kept).first->second;
    for (auto& [handle, chain] : chain_of) chain = chain == merged ? kept : chain;
  }
  std::map<std::size_t, Chain> chains;
  for (const CallGroup::Deferred& deferred : calls)
    chains[chain_of[deferred.call.comm]].push_back(&deferred);
  return chains;
}

HcclResult submit_chain(const Chain& chain) {
  return guarded("HcclGroupEnd", [&] {
    for (const CallGroup::Deferred* deferred : chain) {
      check_acl(aclrtSetCurrentContext(deferred->context), "aclrtSetCurrentContext");
      const HcclResult result = communicator_of(deferred->call.comm)->submit(deferred->call);
      if (result != HCCL_SUCCESS) return result;
    }
    return HCCL_SUCCESS;
  });
}

HcclResult submit_all(const std::deque<CallGroup::Deferred>& calls) {
  const std::map<std::size_t, Chain> chains = chains_of(calls);
  std::vector<std::future<HcclResult>> others;
  for (auto chain = std::next(chains.begin()); chain != chains.end(); ++chain) {
    others.push_back(std::async(std::launch::async, submit_chain, std::cref(chain->second)));
  }
  aclrtContext callers = nullptr;
  check_acl(aclrtGetCurrentContext(&callers), "aclrtGetCurrentContext");
  HcclResult result = submit_chain(chains.begin()->second);
  check_acl(aclrtSetCurrentContext(callers), "aclrtSetCurrentContext");
  for (auto& other : others) {
    const HcclResult theirs = other.get();
    if (result == HCCL_SUCCESS) result = theirs;
  }
  return result;
}

}  // namespace

CallGroup* CallGroup::current() { return open_group; }

void CallGroup::start() {
  if (open_group == nullptr) open_group = new CallGroup;
  ++open_group->depth_;
}

void CallGroup::defer(const PlaitCall& call) {
  communicator_of(call.comm)->check(call);
  std::uint32_t ranks = 0;
  aclrtContext context = nullptr;
  check_hccl(HcclGetRankSize(call.comm, &ranks), "HcclGetRankSize");
  check_acl(aclrtGetCurrentContext(&context), "aclrtGetCurrentContext");

  Deferred& deferred = calls_.emplace_back(Deferred{call, context});
  PlaitCall& copy = deferred.call;
  const std::size_t length = hccl::array_length(call, static_cast<int>(ranks));
  for (const auto** array :
       {&copy.send_counts, &copy.send_displs, &copy.recv_counts, &copy.recv_displs}) {
    if (*array != nullptr) *array = deferred.arrays.emplace_back(*array, *array + length).data();
  }
  if (call.items == nullptr) return;
  deferred.items.assign(call.items, call.items + call.item_count);
  copy.items = deferred.items.data();
}

void CallGroup::defer_adoption(const HcclComm* comm, Overrides overrides) {
  adoptions_.emplace_back(comm, std::move(overrides));
}

HcclResult CallGroup::end(HcclResult so_far) {
  if (open_group == nullptr || --open_group->depth_ > 0) return so_far;
  const std::unique_ptr<CallGroup> group(std::exchange(open_group, nullptr));
  if (so_far != HCCL_SUCCESS) return so_far;
  for (const auto& [comm, overrides] : group->adoptions_) adopt(*comm, overrides);
  return group->calls_.empty() ? HCCL_SUCCESS : submit_all(group->calls_);
}

}  // namespace plait::npu
