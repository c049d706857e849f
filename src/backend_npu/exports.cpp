// What libhccl.so exports besides the 14 operators of cann_abi. The communicator calls are
// libhcomm.so's; we only watch them go by.
#include "backend_npu/group.hpp"
#include "backend_npu/registry.hpp"
#include "backend_npu/toolkit.hpp"
#include "core/base/log.hpp"

using plait::npu::CallGroup;
using plait::npu::guarded;
using plait::npu::Registration;
using plait::npu::Toolkit;

namespace {

template <auto Ours, class... Args>
HcclResult call_hcomm(const char* name, Args... args) {
  void* const theirs = plait::npu::hcomm_symbol(name);
  if (theirs == nullptr) throw plait::Unsupported("this CANN's libhcomm.so lacks the call");
  return reinterpret_cast<decltype(Ours)>(theirs)(args...);
}

/// Calls libhcomm.so to make `*made`, and keeps what `config` says about our operators. Within a
/// group, the vendor writes `*made` only at the end.
template <auto Ours, class... Args>
HcclResult create(const char* name, const HcclCommConfig* config, const HcclComm* made,
                  Args... args) {
  return guarded(name, [&] {
    const Toolkit& toolkit = Toolkit::get();
    const HcclResult result = call_hcomm<Ours>(name, args...);
    if (result != HCCL_SUCCESS || toolkit.obstacle()) return result;
    const plait::npu::Overrides overrides = plait::npu::overrides_of(config);
    if (CallGroup* group = CallGroup::current()) {
      group->defer_adoption(made, overrides);
    } else if (!toolkit.in_group()) {
      plait::npu::adopt(*made, overrides);
    } else if (overrides.determinism || overrides.timeout || !overrides.algo.empty()) {
      plait::log::warn(
          "{}: Plait's algorithms will ignore this configuration, because the group was opened "
          "through libhcomm.so",
          name);
    }
    return result;
  });
}

/// Calls libhcomm.so to register memory, and notes the attempt whatever its result, since results
/// might differ among the ranks and all must choose the same library.
template <auto Ours, class... Args>
HcclResult register_memory(const char* name, Registration kind, HcclComm comm, Args... args) {
  return guarded(name, [&] {
    if (comm != nullptr && !Toolkit::get().obstacle()) {
      plait::npu::communicator_of(comm)->note_registered_memory(kind);
    }
    return call_hcomm<Ours>(name, comm, args...);
  });
}

}  // namespace

HcclResult plait::hccl::submit(const PlaitCall& call) noexcept {
  return guarded(function_name(call), [&] {
    if (has_no_count(call)) return HCCL_SUCCESS;
    check_handles(call);
    const Toolkit& toolkit = Toolkit::get();
    if (toolkit.obstacle() && npu::sums_short_floats(call) && npu::accumulates_in_fp32()) {
      throw Unsupported("PLAIT_ACCUMULATE=fp32 is not available, since " + *toolkit.obstacle());
    }
    if (toolkit.obstacle() || Toolkit::forwarding()) return toolkit.forward(call);
    // The vendor's library puts a Send or Recv off itself.
    if (npu::CallGroup* group = npu::CallGroup::current();
        group != nullptr && op_of(call) != Op::sendrecv) {
      group->defer(call);
      return HCCL_SUCCESS;
    }
    return npu::communicator_of(call.comm)->submit(call);
  });
}

/// As "0.1.0". Its presence tells Plait's libhccl.so from the vendor's.
extern "C" const char* PlaitGetVersion() { return PLAIT_VERSION_TEXT; }

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  return plait::hccl::submit({.op = HCCL_CMD_BARRIER, .comm = comm, .stream = stream});
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  return create<HcclCommInitRootInfoConfig>(__func__, config, comm, nRanks, rootInfo, rank, config,
                                            comm);
}

HcclResult HcclCommInitClusterInfoConfig(const char* clusterInfo, uint32_t rank,
                                         HcclCommConfig* config, HcclComm* comm) {
  return create<HcclCommInitClusterInfoConfig>(__func__, config, comm, clusterInfo, rank, config,
                                               comm);
}

// The vendor does not defer this call within a group, so the new handle is valid at once.
HcclResult HcclCreateSubCommConfig(HcclComm* comm, uint32_t rankNum, uint32_t* rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   HcclCommConfig* config, HcclComm* subComm) {
  return guarded(__func__, [&] {
    const bool is_ours = rankIds != nullptr && !Toolkit::get().obstacle();
    const HcclResult result =
        call_hcomm<HcclCreateSubCommConfig>("HcclCreateSubCommConfig", comm, rankNum, rankIds,
                                            subCommId, subCommRankId, config, subComm);
    if (result == HCCL_SUCCESS && is_ours)
      plait::npu::adopt(*subComm, plait::npu::overrides_of(config));
    return result;
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  const auto destroy = [comm] { return call_hcomm<HcclCommDestroy>("HcclCommDestroy", comm); };
  return guarded(__func__, [&] { return plait::npu::release(comm, destroy); });
}

HcclResult HcclCommSymWinRegister(HcclComm comm, void* addr, uint64_t size,
                                  HcclCommSymWindow* winHandle, uint32_t flag) {
  return register_memory<HcclCommSymWinRegister>(__func__, Registration::by_all_ranks, comm, addr,
                                                 size, winHandle, flag);
}

HcclResult HcclCommSetMemoryRange(HcclComm comm, void* baseVirPtr, size_t size, size_t alignment,
                                  uint64_t flags) {
  return register_memory<HcclCommSetMemoryRange>(__func__, Registration::by_each_rank, comm,
                                                 baseVirPtr, size, alignment, flags);
}

HcclResult HcclGroupStart() {
  return guarded(__func__, [] {
    const HcclResult result = call_hcomm<HcclGroupStart>("HcclGroupStart");
    if (result == HCCL_SUCCESS) CallGroup::start();
    return result;
  });
}

HcclResult HcclGroupEnd() {
  return guarded(__func__, [] { return CallGroup::end(call_hcomm<HcclGroupEnd>("HcclGroupEnd")); });
}
