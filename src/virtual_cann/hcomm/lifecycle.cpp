// Making and destroying communicators.
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>
#include <sstream>

#include "core/text/file.hpp"
#include "virtual_cann/hcomm/dispatcher.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

constexpr std::string_view world_name = "hccl_world_group";

// Root info is text, as the vendor's starts with: "plait JOB KEY NAME".
struct RootInfo {
  std::string job;
  std::string key;
  std::string name;
};

RootInfo new_root_info(Runtime& runtime, const Device& device) {
  return {runtime.job(), new_job_name(),
          fmt::format("group_{}_{}", device.rank, communication(runtime).root_infos++)};
}

RootInfo read_root_info(const Runtime& runtime, const HcclRootInfo& bytes) {
  std::istringstream words(
      std::string(bytes.internal, strnlen(bytes.internal, sizeof bytes.internal)));
  std::string magic;
  RootInfo info;
  if (!(words >> magic >> info.job >> info.key >> info.name) || magic != "plait") {
    refuse(Status::bad_argument, "the root info does not stem from HcclGetRootInfo");
  }
  if (info.job != runtime.job()) {
    refuse(Status::bad_argument,
           "the root info stems from another job: processes share a simulator only under "
           "`plait run` or mpirun");
  }
  return info;
}

void destroy(Runtime& runtime, const std::shared_ptr<Comm>& comm) {
  if (std::exchange(comm->destroyed, true)) return;
  Communication& state = communication(runtime);
  state.comms.remove(comm.get());
  destroy_dispatcher(*comm);
  for (const auto& thread : comm->threads) {
    state.threads.remove(thread.get());
    if (thread->own_stream) destroy_stream(runtime, thread->own_stream, true);
  }
  for (const auto& [key, channel] : comm->channels) state.channels.remove(channel.get());
  std::exception_ptr undone;
  try {
    runtime.ask(comm->device, Leave{comm->id});
  } catch (const Refusal&) {
    undone = std::current_exception();
  }
  for (const auto& [key, context] : comm->contexts) {
    if (context.on_host.empty())
      runtime.memory.free(context.start, Allocation::Owner::communicator);
  }
  runtime.memory.free(comm->buffer, Allocation::Owner::communicator);
  if (undone) std::rethrow_exception(undone);
}

// Runs the communicator's pending work before it is destroyed. On the hardware, work that nobody
// has waited for has usually finished by then, while here it has not even begun.
void finish_work(Runtime& runtime, const Comm& comm) {
  if (comm.connecting || comm.destroyed) return;
  for (const QueueId queue : runtime.ask(comm.device, ListBusyStreams{comm.id})) {
    const auto stream =
        runtime.streams.find_if([&](const Stream& one) { return one.queue == queue; });
    if (stream) drain(runtime, *stream);
  }
  // A kernel that has issued its last task may not have returned yet.
  for (const auto& thread : std::vector(comm.threads)) {
    if (thread->own_stream && !thread->own_stream->destroyed) drain(runtime, *thread->own_stream);
  }
  // Log any failure of that work, since a program that never waited for it has not been told.
  if (!comm.destroyed) has_failed(runtime, comm, "earlier work");
}

// The request gives key, default name, rank and size.
std::shared_ptr<Comm> join(Runtime& runtime, Device& device, Join request,
                           const HcclCommConfig* config) {
  Communication& state = communication(runtime);
  if (request.size < 1 || request.rank < 0 || request.rank >= request.size) {
    refuse(Status::bad_argument, "there is no rank {} among {}", request.rank, request.size);
  }
  const Settings settings = read_settings(config, runtime.chip(), state.deterministic);
  request.variables = read_vendor_variables();
  request.variables.push_back("HCCL_ALGO=" + settings.algo);
  if (!settings.name.empty()) request.name = settings.name;
  request.name.resize(std::min<std::size_t>(request.name.size(), COMM_NAME_MAX_LENGTH - 1));
  ask_for_description(request.name);
  const auto clashes = [&](const Comm& other) {
    return other.device == &device && other.name == request.name;
  };
  if (state.comms.find_if(clashes)) {
    refuse(Status::unavailable, "device {} has a communicator '{}' already", device.id,
           request.name);
  }

  auto comm = std::make_shared<Comm>(Comm{{},
                                          &device,
                                          request.name,
                                          request.rank,
                                          request.size,
                                          settings,
                                          request.parent != CommId::none});
  comm->buffer = runtime.memory.allocate(&device, settings.buffer_size, MemoryKind::hccl_buffer,
                                         Allocation::Owner::communicator);
  request.buffer = runtime.memory.on_device(device, comm->buffer, 0, "buffer");
  request.buffer_size = settings.buffer_size;
  request.connect_timeout = settings.connect_timeout;
  try {
    comm->id = runtime.ask(&device, request);
  } catch (const Refusal&) {
    runtime.memory.free(comm->buffer, Allocation::Owner::communicator);
    throw;
  }
  if (settings.exec_timeout > 0) {
    device.exec_timeout = std::min(device.exec_timeout, settings.exec_timeout);
  }
  state.comms.add(comm);
  create_dispatcher(runtime, *comm);
  return comm;
}

// Within a group, the handle is written only at the end.
void meet_members(Runtime& runtime, const std::shared_ptr<Comm>& comm, HcclComm& handle) {
  now_or_at_group_end(runtime, [comm, &handle](Runtime& later) {
    try {
      await_members(later, *comm);
    } catch (const Refusal&) {
      handle = nullptr;
      destroy(later, comm);
      throw;
    }
    handle = comm.get();
  });
}

void init_from_root_info(Runtime& runtime, uint32_t ranks, const HcclRootInfo* root, uint32_t rank,
                         const HcclCommConfig* config, HcclComm* comm) {
  required(comm, "comm");
  const RootInfo info = read_root_info(runtime, required(root, "rootInfo"));
  const Join request{info.key, info.name, static_cast<Rank>(rank), static_cast<int>(ranks)};
  meet_members(runtime, join(runtime, runtime.current_device(), request, config), *comm);
}

void init_from_rank_table(Runtime& runtime, const char* path, uint32_t rank,
                          const HcclCommConfig* config, HcclComm* comm) {
  required(comm, "comm");
  Device& device = runtime.current_device();
  const std::string contents = text::read_bytes(&required(path, "clusterInfo"));
  const int ranks = runtime.ask(&device, ReadRankTable{path, contents, static_cast<Rank>(rank)});
  const std::string name = read_settings(config, runtime.chip(), 0).name;
  const Join request{fmt::format("table {} {}", std::hash<std::string>()(contents), name),
                     std::string(world_name), static_cast<Rank>(rank), ranks};
  meet_members(runtime, join(runtime, device, request, config), *comm);
}

void init_all(Runtime& runtime, std::span<const int32_t> ids, HcclComm* comms) {
  std::vector<Device*> devices;
  for (const int32_t id : ids) {
    if (id < 0 || std::ranges::count(ids, id) > 1) {
      refuse(Status::bad_argument, "device {} is negative or listed twice", id);
    }
    devices.push_back(&runtime.device(id));
  }
  const RootInfo info = new_root_info(runtime, *devices[0]);
  std::vector<std::shared_ptr<Comm>> made;
  try {
    for (Device* device : devices) {
      const Join request{info.key, info.name, static_cast<Rank>(made.size()),
                         static_cast<int>(ids.size())};
      made.push_back(join(runtime, *device, request, nullptr));
    }
    const std::vector<MemberPlace>& places = places_of(runtime, *made[0]);
    const auto is_elsewhere = [&](const MemberPlace& place) {
      return place.server != places[0].server;
    };
    if (std::ranges::any_of(places, is_elsewhere)) {
      refuse(Status::bad_argument, "the devices are not on one server");
    }
  } catch (const Refusal&) {
    for (const auto& comm : made) destroy(runtime, comm);
    throw;
  }
  for (const auto& comm : made) comms[comm->rank] = comm.get();
}

}  // namespace

HcclResult HcclGetRootInfo(HcclRootInfo* rootInfo) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    required(rootInfo, "rootInfo") = {};
    const RootInfo info = new_root_info(runtime, runtime.current_device());
    fmt::format_to(&rootInfo->internal[0], "plait {} {} {}", info.job, info.key, info.name);
  });
}

HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank,
                                HcclComm* comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    init_from_root_info(runtime, nRanks, rootInfo, rank, nullptr, comm);
  });
}

HcclResult HcclCommInitRootInfoConfig(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank,
                                      const HcclCommConfig* config, HcclComm* comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    init_from_root_info(runtime, nRanks, rootInfo, rank, &required(config, "config"), comm);
  });
}

HcclResult HcclCommInitClusterInfo(const char* clusterInfo, uint32_t rank, HcclComm* comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    init_from_rank_table(runtime, clusterInfo, rank, nullptr, comm);
  });
}

HcclResult HcclCommInitClusterInfoConfig(const char* clusterInfo, uint32_t rank,
                                         HcclCommConfig* config, HcclComm* comm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    init_from_rank_table(runtime, clusterInfo, rank, &required(config, "config"), comm);
  });
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t* devices, HcclComm* comms) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    if (ndev == 0) refuse(Status::bad_argument, "there are no devices");
    init_all(runtime, {&required(devices, "devices"), ndev}, &required(comms, "comms"));
  });
}

HcclResult HcclCreateSubCommConfig(HcclComm* comm, uint32_t rankNum, uint32_t* rankIds,
                                   uint64_t subCommId, uint32_t subCommRankId,
                                   HcclCommConfig* config, HcclComm* subComm) {
  constexpr uint64_t not_a_member = 0xFFFFFFFF;
  if (rankIds == nullptr && subCommId == not_a_member) return HCCL_SUCCESS;
  return enter_hccl(__func__, [&](Runtime& runtime) {
    required(subComm, "subComm");
    const std::shared_ptr<Comm> parent = comm_of(runtime, required(comm, "comm"));
    if (parent->is_sub) refuse(Status::unsupported, "a sub-communicator cannot be divided");
    await_members(runtime, *parent);
    const std::vector<Rank> ranks(&required(rankIds, "rankIds"), rankIds + rankNum);
    const std::set<Rank> distinct(ranks.begin(), ranks.end());
    if (ranks.empty() || distinct.size() < ranks.size() || *distinct.begin() < 0 ||
        *distinct.rbegin() >= parent->size) {
      refuse(Status::bad_argument, "{} are not different ranks of '{}'", ranks, parent->name);
    }
    if (subCommRankId >= rankNum || ranks[subCommRankId] != parent->rank) {
      refuse(Status::bad_argument, "the caller is rank {}, which is not at position {} of {}",
             parent->rank, subCommRankId, ranks);
    }
    const Join request{
        .key = fmt::format("sub {} {} {}", static_cast<int>(parent->id), subCommId, ranks),
        .name = fmt::format("{}_sub_{}", parent->name, subCommId),
        .rank = static_cast<Rank>(subCommRankId),
        .size = static_cast<int>(rankNum),
        .parent = parent->id,
        .parent_ranks = ranks};
    *subComm = join(runtime, *parent->device, request, &required(config, "config")).get();
  });
}

HcclResult HcclCommDestroy(HcclComm comm) {
  if (comm == nullptr) return HCCL_SUCCESS;
  return enter_hccl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Comm> doomed = comm_of(runtime, comm);
    now_or_at_group_end(runtime, [doomed](Runtime& later) {
      finish_work(later, *doomed);
      destroy(later, doomed);
    });
  });
}
