#include "virtual_cann/server/compute.hpp"

#include <algorithm>

#include "virtual_cann/server/service.hpp"

namespace plait::cann {
namespace {

// A thread that polls one mark so often, with no operator in between, is waiting for it.
constexpr int polls_that_make_a_wait = 16;

// The thread takes a clock of its own, as a worker has, and what happens to that is thrown away.
void begin_looking_ahead(World& world, const Caller& caller) {
  Thread& thread = caller.thread;
  if (!thread.look_ahead_id) thread.look_ahead_id = world.new_issuer("a look ahead").id;
  thread.issuer = IssuerState{*thread.look_ahead_id};
  thread.is_looking_ahead = true;
}

void end_looking_ahead(Thread& thread) {
  thread.issuer.reset();
  thread.working_for = nullptr;
  thread.is_looking_ahead = false;
}

MarkState peek(World& world, Waits& waits, const Caller& caller, Mark& mark) {
  begin_looking_ahead(world, caller);
  try {
    const MarkState state = waits.poll(caller, mark);
    end_looking_ahead(caller.thread);
    return state;
  } catch (const Refusal&) {
    end_looking_ahead(caller.thread);
    throw;
  }
}

}  // namespace

verify::Finding check_operator(World& world, verify::TaskContext context, const Operator& compute) {
  context.label = compute.name;
  verify::Finding first;
  for (const MemoryAccess& operand : compute.operands) {
    Address row = operand.start;
    for (std::uint64_t count = 0; count < operand.rows; ++count, row.offset += operand.pitch) {
      verify::Finding race = operand.is_written ? world.checker.write(context, row, operand.length)
                                                : world.checker.read(context, row, operand.length);
      if (!first) first = std::move(race);
    }
  }
  return first;
}

MarkState poll_in_passing(World& world, Waits& waits, const Caller& caller, Mark& mark) {
  MarkState state = peek(world, waits, caller, mark);
  Thread& thread = caller.thread;
  if (!state.reached || !thread.runs_operators) return state;
  const bool is_in_the_past = state.time <= caller.issuer().clock;
  if (!is_in_the_past && ++thread.polls_since_operator < polls_that_make_a_wait) return {};
  thread.polls_since_operator = 0;
  // Only the mark's own time counts, and not that of the other ranks, as it would for a wait.
  const Seconds clock = std::max(caller.issuer().clock, state.time);
  waits.poll(caller, mark);
  caller.issuer().clock = clock;
  return state;
}

DeviceDescription Service::serve(const Caller& caller, const DescribeDevice&) {
  const ComputeModel& model = world_.cluster.product().compute;
  return {world_.cluster.place(caller.host().device).server, model.cube_cores, model.vector_cores,
          model.cache};
}

void Service::serve(const Caller& caller, const LimitEventWaits& request) {
  caller.process.event_wait_limit = request.limit;
}

void Service::serve(const Caller& caller, const LimitOperators& request) {
  caller.process.operator_limit = request.limit;
}

void Service::serve(const Caller& caller, const LookAhead& request) {
  request.on ? begin_looking_ahead(world_, caller) : end_looking_ahead(caller.thread);
}

void Service::serve(const Caller& caller, const AddOperator& request) {
  const ComputeModel& model = world_.cluster.product().compute;
  serve(caller, NoteFramework{});
  caller.thread.polls_since_operator = 0;
  if (!request.is_replayed) caller.issuer().clock += model.issue;

  const Seconds duration = model.duration(request.flops_16, request.flops_32, request.bytes);
  const Seconds limit = caller.process.operator_limit;
  if (limit > 0 && duration > limit) {
    return world_.fail(world_.queue(request.queue),
                       {Status::timeout, fmt::format("timeout after {:g} s: {} would take {:.3g} s",
                                                     limit, request.name, duration)});
  }
  const char* name = world_.operator_names.insert(request.name).first->c_str();
  push(caller, request.queue,
       {.kind = QueuedStep::Kind::compute,
        .compute = std::make_shared<Operator>(Operator{name, request.operands, duration})});
}

void Service::serve(const Caller& caller, const NoteFramework&) {
  caller.host().runs_operators = true;
  caller.thread.runs_operators = true;
}

void Service::serve(const Caller& caller, const EndStep& request) {
  push(caller, request.queue, {.kind = QueuedStep::Kind::end_step});
}

}  // namespace plait::cann
