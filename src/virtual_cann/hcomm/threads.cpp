// The threads that a communicator lends to operators.
#include <hccl/hccl_res_expt.h>

#include <algorithm>
#include <span>

#include "virtual_cann/hcomm/comm.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

ThreadHandle add_thread(Runtime& runtime, Comm& comm, const CommThread& thread) {
  comm.threads.push_back(std::make_shared<CommThread>(thread));
  return Handles<CommThread>::number_of(communication(runtime).threads.add(comm.threads.back()));
}

void grow_notifies(Runtime& runtime, CommThread& thread, uint32_t notifies) {
  if (notifies >= ids_per_block)
    refuse(Status::bad_argument, "a thread has fewer than {} notifies", ids_per_block);
  if (notifies <= thread.notifies) return;
  runtime.ask(thread.comm->device,
              ReserveNotifies{thread.comm->id, static_cast<int>(notifies - thread.notifies)});
  thread.notifies = notifies;
}

// Where threads are pooled, the existing ones are handed out first, and only the rest are new.
void acquire_threads(Runtime& runtime, Comm& comm, Side side, uint32_t notifies,
                     std::span<ThreadHandle> handles) {
  std::size_t found = 0;
  for (const auto& thread : comm.threads) {
    if (!runtime.traits().primitives.pools_threads || found == handles.size()) break;
    if (thread->side == side && thread->is_acquired()) {
      handles[found++] = Handles<CommThread>::number_of(thread.get());
    }
  }
  for (ThreadHandle& handle : handles.subspan(found)) {
    handle =
        add_thread(runtime, comm,
                   {&comm, side, runtime.ask(comm.device, AddQueue{comm.id}), runtime.new_ids()});
  }
  for (const ThreadHandle handle : handles) {
    grow_notifies(runtime, *communication(runtime).threads.at(handle), notifies);
  }
}

}  // namespace

Side plait::cann::side_of(const Runtime& runtime, CommEngine engine) {
  if (!runtime.traits().primitives.exist) {
    refuse(Status::unsupported, "{} has no interface for custom operators",
           runtime.traits().names.full);
  }
  if (engine == COMM_ENGINE_CPU_TS) return Side::host;
  if (engine == COMM_ENGINE_CPU && runtime.traits().primitives.exposes_thread_streams)
    return Side::host;
  if (engine == COMM_ENGINE_AICPU || engine == COMM_ENGINE_AICPU_TS) return Side::aicpu;
  refuse(Status::unsupported, "engine {} is not simulated: use CPU_TS or AICPU_TS",
         static_cast<int>(engine));
}

const CommThread* plait::cann::first_pooled_thread(const Comm& comm, Side side) {
  for (const auto& thread : comm.threads) {
    if (thread->side == side && thread->is_acquired()) return thread.get();
  }
  return nullptr;
}

HcclResult HcclThreadAcquire(HcclComm comm, CommEngine engine, uint32_t threadNum,
                             uint32_t notifyNumPerThread, ThreadHandle* threads) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> owner = comm_of(runtime, comm);
    required(threads, "threads");
    if (threadNum == 0) refuse(Status::bad_argument, "no threads are asked for");
    acquire_threads(runtime, *owner, side_of(runtime, engine), notifyNumPerThread,
                    {threads, threadNum});
  });
}

HcclResult HcclThreadAcquireWithStream(HcclComm comm, CommEngine engine, aclrtStream stream,
                                       uint32_t notifyNum, ThreadHandle* thread) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    Comm& owner = *comm_of(runtime, comm);
    const std::shared_ptr<Stream> wrapped = runtime.streams.at(stream);
    required(thread, "thread");
    // hcomm looks at the engine only when it has to make a thread.
    const auto known = std::ranges::find(owner.threads, wrapped, &CommThread::stream);
    if (known == owner.threads.end() &&
        (side_of(runtime, engine) != Side::host || wrapped->device != owner.device)) {
      refuse(Status::bad_argument,
             "only CPU_TS wraps a stream, and only one of the communicator's device");
    }
    *thread = known != owner.threads.end()
                  ? Handles<CommThread>::number_of(known->get())
                  : add_thread(runtime, owner,
                               {&owner, Side::host, wrapped->queue, runtime.new_ids(), 0, wrapped});
    grow_notifies(runtime, *communication(runtime).threads.at(*thread), notifyNum);
  });
}

HcclResult HcclThreadExportToCommEngine(HcclComm comm, uint32_t threadNum,
                                        const ThreadHandle* threads, CommEngine dstCommEngine,
                                        ThreadHandle* exportedThreads) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    constexpr uint32_t most_at_once = 40;
    Comm& owner = *comm_of(runtime, comm);
    required(threads, "threads");
    required(exportedThreads, "exportedThreads");
    if (threadNum == 0 || threadNum > most_at_once) {
      refuse(Status::bad_argument, "1 to {} threads are exported at a time", most_at_once);
    }
    const Side side = side_of(runtime, dstCommEngine);
    for (uint32_t at = 0; at < threadNum; ++at) {
      CommThread& thread = *communication(runtime).threads.at(threads[at]);
      if (thread.comm != &owner || thread.side == side || thread.original != nullptr) {
        refuse(Status::bad_argument, "a thread is not the communicator's own, on the other engine");
      }
      if (thread.exported == 0) {
        thread.exported =
            add_thread(runtime, owner, {.comm = &owner, .side = side, .original = &thread});
      }
      exportedThreads[at] = thread.exported;
    }
  });
}

HcclResult HcclThreadResGetInfo(HcclComm comm, ThreadHandle thread, ThreadResType resType,
                                uint32_t infoLen, void** info) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const Comm& owner = *comm_of(runtime, comm);
    if (!runtime.traits().primitives.exposes_thread_streams) {
      refuse(Status::unsupported, "only the 950 gives out a thread's stream");
    }
    CommThread& asked = *communication(runtime).threads.at(thread);
    if (asked.comm != &owner || asked.side != Side::host || asked.original != nullptr ||
        resType != THREAD_RES_TYPE_STREAM || infoLen != sizeof(aclrtStream)) {
      refuse(Status::bad_argument, "only a host thread of the communicator has a stream to give");
    }
    if (!asked.stream && !asked.own_stream) {
      asked.own_stream = stream_over(runtime, *owner.device, asked.queue);
    }
    required(info, "info") = asked.stream ? asked.stream.get() : asked.own_stream.get();
  });
}
