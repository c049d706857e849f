// Calls of operators: those that libhccl.so runs and only announces, and those that go to the
// vendor's library, which the simulator runs.
#include "virtual_cann/hcomm/operators.hpp"

#include <algorithm>
#include <span>

#include "cann_abi/operators/arguments.hpp"
#include "core/fabric/call.hpp"
#include "virtual_cann/hcomm/dispatcher.hpp"
#include "virtual_cann/hcomm/windows.hpp"

namespace plait::cann {
namespace {

std::vector<Bytes> lengths_of(const Blocks& blocks) {
  std::vector<Bytes> lengths(blocks.size());
  for (int block = 0; block < blocks.size(); ++block) lengths[block] = blocks.at(block).length;
  return lengths;
}

std::vector<Bytes> offsets_of(const Blocks& blocks) {
  std::vector<Bytes> offsets(blocks.size());
  for (int block = 0; block < blocks.size(); ++block) offsets[block] = blocks.at(block).offset;
  return offsets;
}

std::vector<Item> items_of(Runtime& runtime, const Comm& comm, const PlaitCall& call) {
  const bool sends = call.op == HCCL_CMD_SEND;
  const HcclSendRecvItem only{sends ? HCCL_SEND : HCCL_RECV,
                              sends ? const_cast<void*>(call.send) : call.recv, call.count,
                              call.type, call.root};
  std::vector<Item> items;
  for (const HcclSendRecvItem& item :
       call.items != nullptr ? std::span(call.items, call.item_count) : std::span(&only, 1)) {
    if (item.count == 0) continue;
    const auto type = static_cast<DataType>(item.dataType);
    items.push_back(
        {item.sendRecvType == HCCL_SEND, static_cast<Rank>(item.remoteRank), item.count, type,
         runtime.memory.on_device(*comm.device, item.buf, item.count * size_of(type), "buffer")});
  }
  return items;
}

// A rank looks for its peers' buffers where its own lie in the windows. A share is exempt, since no
// peer reaches it, and in place it lies differently on each rank.
void describe_windows(const Comm& comm, const PlaitCall& arguments, BufferSizes sizes,
                      VendorCall& request) {
  const Op op = request.signature.op;
  const auto input = find_window(comm, arguments.send, sizes.input);
  const auto output = find_window(comm, arguments.recv, sizes.output);
  if (!uses_symmetric_memory(op) || !input || !output) return;
  const auto describe = [&](const char* buffer, const InWindow& place) {
    std::string& text = request.signature.windows;
    text += fmt::format("{}the {} at byte {} of window {}", text.empty() ? "" : " and ", buffer,
                        place.offset, place.window->number);
  };
  if (op != Op::allgather) describe("input", *input);
  if (op != Op::reduce_scatter) describe("output", *output);
  request.inputs_in_window = input->addresses();
  request.outputs_in_window = output->addresses();
}

// Also refuses buffers that are too small, or not on the communicator's device.
VendorCall describe_call(Runtime& runtime, const Comm& comm, const PlaitCall& arguments) {
  if (comm.suspended) refuse(Status::suspended, "communicator '{}' is suspended", comm.name);
  const Stream& stream = *runtime.streams.at(arguments.stream);
  if (stream.device != comm.device) {
    refuse(Status::bad_argument, "the stream is on device {}, and the communicator on device {}",
           stream.device->id, comm.device->id);
  }
  VendorCall request{comm.id, stream.queue, {hccl::op_of(arguments)}};
  Signature& is = request.signature;
  if (is_point_to_point(is.op)) {
    is.items = items_of(runtime, comm, arguments);
    return request;
  }

  const Call call = hccl::to_call(arguments, comm.size, comm.rank);
  is = {call.op, call.type, call.reduction, call.root, takes_counts(call.op) ? 0 : arguments.count};
  if (call.op == Op::alltoallv) {
    is.sent = lengths_of(call.input);
    is.received = lengths_of(call.output);
  } else if (takes_counts(call.op)) {
    const uint64_t* counts =
        call.op == Op::allgatherv ? arguments.recv_counts : arguments.send_counts;
    is.counts.assign(counts, counts + hccl::array_length(arguments, comm.size));
  }
  if (arguments.send_displs != nullptr) request.input_offsets = offsets_of(call.input);
  if (arguments.recv_displs != nullptr) request.output_offsets = offsets_of(call.output);
  const auto [input, output] = buffer_sizes(call, comm.rank);
  if (input > 0)
    request.input = runtime.memory.on_device(*comm.device, arguments.send, input, "send buffer");
  if (output > 0)
    request.output =
        runtime.memory.on_device(*comm.device, arguments.recv, output, "receive buffer");
  describe_windows(comm, arguments, {input, output}, request);
  return request;
}

// Returns whether there is anything to do.
bool check_call(Runtime& runtime, const PlaitCall& call) {
  try {
    hccl::check_handles(call);
    const std::shared_ptr<Comm> comm = comm_of(runtime, call.comm);
    std::map<int, int> ranks_on;
    for (const MemberPlace& place : places_of(runtime, *comm)) ++ranks_on[place.server];
    const auto is_like_first = [&](const auto& entry) {
      return entry.second == ranks_on.begin()->second;
    };
    return hccl::check_arguments(
        call, {comm->rank, comm->size, runtime.chip(), static_cast<int>(ranks_on.size()),
               std::ranges::all_of(ranks_on, is_like_first)});
  } catch (const hccl::HcclError& failure) {
    throw Refusal(static_cast<Status>(failure.result()), failure.what());
  }
}

// With HCCL_OP_EXPANSION_MODE=HOST, the vendor's Scatter on A2 is built on the primitives. The
// simulator moves its data, and this empty batch leaves the dispatcher in the state that the real
// one would.
void run_scatters_batch(Runtime& runtime, const Comm& comm) {
  if (!runtime.traits().primitives.host_launches_graphs ||
      environment("HCCL_OP_EXPANSION_MODE") != "HOST")
    return;
  take_dispatcher_if_none(comm);
  start_host_batch("Scatter");
  end_host_batch(runtime, "Scatter");
}

std::optional<QueueId> shared_queue(const Runtime& runtime, const Comm& comm, Side side) {
  const CommThread* thread = first_pooled_thread(comm, side);
  if (!runtime.traits().primitives.pools_threads || thread == nullptr) return std::nullopt;
  return thread->queue;
}

Engine engine_of(const PlaitCall& call) {
  if (call.from_aicpu) return Engine::aicpu;
  return call.batched ? Engine::host : Engine::host_ts;
}

void submit_vendor_call(Runtime& runtime, const PlaitCall& call) {
  if (!check_call(runtime, call)) return;
  const std::shared_ptr<Comm> comm = comm_of(runtime, call.comm);
  ask_for_description(comm->name);
  VendorCall request = describe_call(runtime, *comm, call);
  request.determinism = comm->settings.determinism;
  request.roce_reduces = !comm->device->saturates;
  request.hccl_algo = comm->settings.algo;
  request.timeout = comm->settings.exec_timeout;
  request.expansion_mode = comm->settings.expansion_mode;
  request.retries = comm->settings.retries;

  const auto enqueue = [comm, request](Runtime& now, QueueId queue) {
    if (!is_point_to_point(request.signature.op)) await_members(now, *comm);
    VendorCall placed = request;
    placed.stream = queue;
    placed.kernel_stream = shared_queue(now, *comm, Side::host);
    placed.shared_thread = shared_queue(now, *comm, Side::aicpu);
    const std::vector<Rank> peers = now.ask(comm->device, placed);
    comm->vendor_peers.insert(peers.begin(), peers.end());
  };
  Stream& stream = *runtime.streams.at(call.stream);
  if (stream.capture) {
    return submit(runtime, stream, [enqueue](Runtime& now, Stream& on) {
      enqueue(now, on.queue);
      now.post(nullptr, JoinMessages{});
    });
  }
  if (call.op == HCCL_CMD_SCATTER) run_scatters_batch(runtime, *comm);
  now_or_at_group_end(runtime,
                      [enqueue, queue = stream.queue](Runtime& now) { enqueue(now, queue); });
}

// The devices of this thread's open announcements, whose communicators may be destroyed meanwhile.
struct Announced : std::vector<const Device*> {};

}  // namespace

HcclResult run_vendor_operator(const PlaitCall& call) noexcept {
  if (hccl::has_no_count(call)) return HCCL_SUCCESS;
  const char* literal = hccl::function_name(call).data();
  return enter_hccl(literal, [&](Runtime& runtime) { submit_vendor_call(runtime, call); });
}

}  // namespace plait::cann

using namespace plait;
using namespace plait::cann;

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream) {
  return run_vendor_operator({.op = HCCL_CMD_BARRIER, .comm = comm, .stream = stream});
}

HcclResult PlaitCallBegin(const PlaitCall* call) {
  if (call == nullptr) return HCCL_E_PTR;
  const bool set_up = call->op == HCCL_CMD_INVALID;
  return enter_hccl(set_up ? __func__ : hccl::function_name(*call).data(), [&](Runtime& runtime) {
    const std::shared_ptr<Comm> comm = comm_of(runtime, call->comm);
    ask_for_description(comm->name);
    if (set_up) {
      runtime.post(comm->device, BeginSetUp{});
    } else {
      VendorCall described = describe_call(runtime, *comm, *call);
      runtime.post(comm->device,
                   BeginCall{comm->id, described.stream, std::move(described.signature),
                             call->unordered_reductions, engine_of(*call)});
    }
    of_this_thread<Announced>().push_back(comm->device);
  });
}

void PlaitCallFailed(const char* function) {
  enter_hccl(__func__, [&](Runtime& runtime) {
    runtime.post(nullptr, ErrorReturned{&required(function, "function")});
    runtime.flush();
  });
}

HcclResult PlaitCallEnd(HcclComm) {
  return enter_hccl(__func__, [&](Runtime& runtime) {
    auto& announced = of_this_thread<Announced>();
    if (announced.empty()) refuse(Status::internal, "this thread has begun no call");
    runtime.post(announced.back(), EndCall{});
    runtime.flush();
    announced.pop_back();
  });
}
