#include "virtual_cann/server/stock_operators.hpp"

#include <algorithm>
#include <utility>

#include "core/base/arithmetic.hpp"
#include "core/planner/planner.hpp"
#include "core/stock/stock.hpp"
#include "core/verify/lowering.hpp"
#include "virtual_cann/server/calls.hpp"
#include "virtual_cann/server/vendor_kernels.hpp"

namespace plait::cann {
namespace {

Blocks at_offsets(Region region, const std::vector<Bytes>& offsets, std::vector<Bytes> lengths) {
  std::vector<Slice> slices;
  slices.reserve(offsets.size());
  for (std::size_t at = 0; at < offsets.size(); ++at) {
    slices.push_back({region, offsets[at], lengths[at]});
  }
  return Blocks(std::move(slices));
}

Call collective_call(const VendorCall& request, Rank rank, int ranks) {
  const Signature& is = request.signature;
  Call call{is.op, is.type};
  std::vector<Bytes> sent = is.sent;
  std::vector<Bytes> received = is.received;
  if (is.op != Op::alltoallv) {
    call = Calls({is.op, is.count, is.type, is.reduction, is.root, is.counts}, ranks)(rank);
    for (const Count count : is.counts) sent.push_back(count * size_of(is.type));
    received = sent;
  }
  if (!request.input_offsets.empty()) {
    call.input = at_offsets(Region::input, request.input_offsets, std::move(sent));
  }
  if (!request.output_offsets.empty()) {
    call.output = at_offsets(Region::output, request.output_offsets, std::move(received));
  }
  return call;
}

class StockOperator {
 public:
  StockOperator(World& world, const Caller& caller, const std::shared_ptr<Communicator>& comm,
                const VendorCall& request)
      : world_(world),
        caller_(caller),
        comm_(comm),
        request_(request),
        asked_engine_(vendor_engine_for(world.cluster.product(), request.expansion_mode,
                                        request.signature.op)),
        rank_(comm->rank_on(caller.host().device)),
        buffer_size_(comm->members[rank_].buffer_size),
        settings_(fmt::format(
            "HCCL_BUFFSIZE={}, determinism {}, {} mode, HCCL_ALGO='{}', expansion mode {}",
            buffer_size_ / 2 / MiB, name(request.determinism),
            request.roce_reduces ? "INF/NaN" : "saturation", request.hccl_algo,
            name(request.expansion_mode))) {}

  void run_collective() {
    const Call call = collective_call(request_, rank_, comm_->size());
    team_ = stock_team(planner().team(), call);
    const Schedule schedule = plan(call);
    std::vector<verify::Placement> places;
    places.reserve(comm_->members.size());
    for (const Member& member : comm_->members) {
      places.push_back({.device = member.host->device, .scratch = member.buffer});
    }
    for (std::size_t rank = 0; rank < request_.inputs_in_window.size(); ++rank) {
      places[rank].input = request_.inputs_in_window[rank];
      places[rank].output = request_.outputs_in_window[rank];
    }
    places[rank_].input = request_.input;
    places[rank_].output = request_.output;
    if (!begin()) return;
    Queue& stream = world_.queue(request_.stream);
    const std::shared_ptr<Mark> start = has_kernel() ? record_mark(stream) : nullptr;
    issue(schedule, {std::move(places), call.type, call.reduction},
          comm_->stock_resources[{no_peer, no_peer}], stream);
    end_call(world_, caller_, call_);
    if (has_kernel()) launch_kernel(start, record_mark(stream));
  }

  void run_messages() {
    const std::vector<Item>& items = request_.signature.items;
    const std::vector<DeviceTask> copies = copies_to_self(items);
    team_ = stock_team(planner().team(), {Op::sendrecv, DataType::int8});
    if (!begin()) return;
    Queue& stream = world_.queue(request_.stream);
    const std::shared_ptr<Mark> fork = record_mark(stream);
    Thread::Unjoined unjoined{call_};
    for (const Item& item : items) {
      if (item.peer != rank_) unjoined.ends.push_back(run_message(item, fork));
    }
    for (const DeviceTask& copy : copies) push(stream, {.task = copy});
    if (has_kernel() && !unjoined.ends.empty()) launch_kernel(fork, unjoined.ends.back());
    caller_.thread.unjoined.push_back(std::move(unjoined));
  }

  std::vector<Rank> shared_channels() const {
    if (!traits_of(world_.cluster.product().chip).primitives.shares_channels_with_vendor) return {};
    return {peers_.begin(), peers_.end()};
  }

 private:
  bool has_kernel() const { return traits_of(team_->engine()).issues_from_aicpu; }

  void launch_kernel(const std::shared_ptr<Mark>& start, const std::shared_ptr<Mark>& end) {
    const std::size_t tasks = *std::ranges::max_element(tasks_on_lane_);
    launch_vendor_kernel(world_, request_, call_, start, {end, tasks, request_.retries});
  }

  bool begin() {
    call_ =
        begin_call(world_, caller_,
                   {comm_, rank_, request_.signature, request_.stream, settings_, team_->engine()});
    return !comm_->failure;
  }

  const Planner& planner() {
    const bool in_windows = !request_.inputs_in_window.empty();
    std::shared_ptr<const Planner>& planner =
        comm_->planners[fmt::format("{} {} {}", settings_, name(asked_engine_), in_windows)];
    if (!planner) {
      std::vector<Rank> devices;
      devices.reserve(comm_->members.size());
      for (const Member& member : comm_->members) devices.push_back(member.host->device);
      TeamOptions options{asked_engine_, buffer_size_, request_.determinism, request_.roce_reduces};
      options.symmetric = in_windows && !symmetric_memory_obstacle(Team(world_.cluster, devices));
      planner = std::make_shared<Planner>(Team(world_.cluster.healthy(), devices, options),
                                          PlannerOptions{request_.hccl_algo});
    }
    return *planner;
  }

  Schedule plan(const Call& call) {
    return record(planner().choose(call, "stock").algorithm, *team_, rank_, call);
  }

  std::vector<DeviceTask> copies_to_self(const std::vector<Item>& items) const {
    std::vector<DeviceTask> copies;
    std::size_t received = 0;
    for (const Item& item : items) {
      if (item.peer != rank_ || !item.sends) continue;
      copies.push_back({.from = item.buffer, .length = item.count * size_of(item.type)});
    }
    for (const Item& item : items) {
      if (item.peer == rank_ && !item.sends && ++received <= copies.size()) {
        copies[received - 1].to = item.buffer;
      }
    }
    if (received != copies.size()) {
      refuse(Status::bad_argument, "rank {} sends itself {} messages but receives {}", rank_,
             copies.size(), received);
    }
    return copies;
  }

  std::shared_ptr<Mark> run_message(const Item& item, const std::shared_ptr<Mark>& fork) {
    const Region region = item.sends ? Region::input : Region::output;
    Call call{Op::sendrecv, item.type};
    call.parcels = {{item.peer, {region, 0, item.count * size_of(item.type)}}};

    StockResources& resources = comm_->stock_resources[item.sends ? std::pair(rank_, item.peer)
                                                                  : std::pair(item.peer, rank_)];
    std::vector<verify::Placement> places(comm_->members.size());
    for (const Rank end : {rank_, item.peer}) {
      const Rank device = comm_->members[end].host->device;
      if (!resources.staging.contains(end)) {
        resources.staging[end] = world_.memory.add_staging(device, buffer_size_);
      }
      places[end] = {device, item.buffer, item.buffer, {resources.staging[end]}};
    }
    Queue& queue = lane(resources, Lane::main);
    push(queue, {.kind = QueuedStep::Kind::await, .mark = fork});
    issue(plan(call), {std::move(places), item.type, ReduceOp::sum}, resources, queue);
    return record_mark(queue);
  }

  void issue(const Schedule& schedule, const verify::Lowering& lower, StockResources& resources,
             Queue& main) {
    const auto local_name = [this](auto& names, auto id) {
      std::uint64_t& local = names[static_cast<std::uint64_t>(id)];
      if (local == 0) local = world_.new_ids();
      return decltype(id){local};
    };
    schedule.for_each_task([&](const Task& task) {
      QueuedStep step{.task = lower(rank_, task),
                      .commutes = !schedule.deterministic,
                      .cores = team_->cores(),
                      .unaligned = call_->has_unaligned_shares && task.touches_user_memory(),
                      .detour = team_->detour()};
      ++tasks_on_lane_[static_cast<std::size_t>(task.lane)];
      if (!moves_data(task.verb))
        step.task.notify = local_name(resources.notifies, step.task.notify);
      if (task.peer != no_peer) {
        step.task.channel = local_name(resources.channels, step.task.channel);
        step.posted = team_->link(rank_, task.peer).posted;
        peers_.insert(task.peer);
      }
      push(task.lane == Lane::main ? main : lane(resources, task.lane), std::move(step));
    });
  }

  Queue& lane(StockResources& resources, Lane which) {
    const auto [entry, is_new] = resources.lanes.try_emplace({rank_, which});
    if (is_new) entry->second = world_.add_queue(caller_.host(), comm_->id, "vendor lane").id;
    return world_.queue(entry->second);
  }

  std::shared_ptr<Mark> record_mark(Queue& queue) {
    auto mark = std::make_shared<Mark>(Mark{&caller_.host()});
    push(queue, {.kind = QueuedStep::Kind::record, .mark = mark});
    return mark;
  }

  void push(Queue& queue, QueuedStep step) {
    step.engine = team_->engine();
    step.timeout = request_.timeout;
    step.comm = comm_;
    step.call = call_;
    world_.push(caller_, queue, std::move(step));
  }

  World& world_;
  const Caller& caller_;
  const std::shared_ptr<Communicator>& comm_;
  const VendorCall& request_;
  Engine asked_engine_;
  Rank rank_;
  Bytes buffer_size_;
  std::string settings_;
  /// On the engine that serves the call, which may be the fallback of the one asked for.
  std::optional<Team> team_;
  std::shared_ptr<LiveCall> call_;
  std::array<std::size_t, 256> tasks_on_lane_{};
  std::set<Rank> peers_;
};

}  // namespace

std::vector<Rank> run_vendor_call(World& world, const Caller& caller,
                                  const std::shared_ptr<Communicator>& comm,
                                  const VendorCall& request) {
  StockOperator stock(world, caller, comm, request);
  if (is_point_to_point(request.signature.op)) {
    stock.run_messages();
  } else {
    stock.run_collective();
  }
  return stock.shared_channels();
}

void join_messages(World& world, const Caller& caller) {
  for (const auto& [call, ends] : std::exchange(caller.thread.unjoined, {})) {
    Queue& stream = world.queue(call->stream);
    const Caller on_its_device{caller.process, caller.thread, stream.host};
    for (const std::shared_ptr<Mark>& end : ends) {
      world.push(on_its_device, stream,
                 {.kind = QueuedStep::Kind::await, .comm = call->comm, .call = call, .mark = end});
    }
    end_call(world, on_its_device, call);
  }
}

}  // namespace plait::cann
