#include "virtual_cann/runtime/compute.h"

#include <array>
#include <cmath>
#include <span>

#include "virtual_cann/runtime/stream.hpp"

using namespace plait;
using namespace plait::cann;

namespace {

// Operators that nobody waits for would otherwise pile up in the simulator.
constexpr int most_pending_operators = 1024;

// While it lives, the calling thread's waits leave no trace on its host.
class LookingAhead {
 public:
  LookingAhead(Runtime& runtime, const Device* device) : runtime_(runtime), device_(device) {
    runtime_.post(device_, LookAhead{true});
  }
  LookingAhead(const LookingAhead&) = delete;
  LookingAhead& operator=(const LookingAhead&) = delete;
  ~LookingAhead() { runtime_.post(device_, LookAhead{false}); }

 private:
  Runtime& runtime_;
  const Device* device_;
};

// Operators have moved their data by the time that they are added. So a stream is still up to date
// if the process has sent nothing else since it last caught up.
bool is_up_to_date(const Runtime& runtime, const Stream& stream) {
  return stream.up_to_date_at == runtime.requests_made() &&
         stream.pending_operators < most_pending_operators;
}

MemoryAccess placed(Runtime& runtime, const Device& device, const PlaitSimOperand& given) {
  if (given.rows == 0 || given.length == 0) refuse(Status::bad_argument, "an operand is empty");
  MemoryAccess operand{{}, given.length, given.rows, given.pitch, given.is_written != 0};
  operand.start = runtime.memory.on_device(device, given.start, operand.extent(), "operand");
  return operand;
}

}  // namespace

aclError PlaitSimCatchUp(aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    require_not_capturing(*on, "a compute operator that runs at once");
    if (is_up_to_date(runtime, *on)) return;
    const std::uint64_t before = runtime.requests_made();
    {
      const LookingAhead unseen(runtime, on->device);
      synchronize(runtime, *on);
    }
    // Any more requests than these are another thread's, and may have given the stream new work.
    constexpr int own_requests = 4;
    on->up_to_date_at = before + own_requests;
    on->pending_operators = 0;
  });
}

aclError PlaitSimViewMemory(const void* start, size_t length, void** view) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    required(view, "view") = runtime.memory.view(start, length);
  });
}

aclError PlaitSimAddOperator(aclrtStream stream, const char* name, const PlaitSimOperand* operands,
                             size_t count, const PlaitSimCost* cost) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> on = stream_of(runtime, stream);
    require_not_capturing(*on, "a compute operator that has run");
    const auto [flops_16, flops_32, bytes] = required(cost, "cost");
    for (const double amount : {flops_16, flops_32, bytes}) {
      if (!std::isfinite(amount) || amount < 0)
        refuse(Status::bad_argument, "{} is no cost", amount);
    }
    AddOperator request{on->queue, &required(name, "name"), {}, flops_16, flops_32, bytes};
    request.is_replayed = on->is_replaying;
    if (count > 0) required(operands, "operands");
    for (const PlaitSimOperand& operand : std::span(operands, count)) {
      request.operands.push_back(placed(runtime, *on->device, operand));
    }
    const bool was_up_to_date = is_up_to_date(runtime, *on);
    runtime.post(on->device, request);
    if (was_up_to_date) on->up_to_date_at = runtime.requests_made();
    ++on->pending_operators;
  });
}

aclError PlaitSimCaptureOperator(aclrtStream stream, PlaitSimReplay replay, uint64_t id) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    const std::shared_ptr<Stream> capturing = stream_of(runtime, stream);
    required(replay, "replay");
    if (!capturing->capture) refuse(Status::bad_argument, "the stream is not capturing");
    submit(runtime, *capturing, [replay, id](Runtime&, Stream& on) {
      std::array<char, 1024> failure{};
      on.is_replaying = true;
      Runtime::unlocked([&] { replay(id, &on, failure.data(), failure.size() - 1); });
      on.is_replaying = false;
      if (failure[0] != '\0') refuse(Status::internal, "{}", failure.data());
    });
  });
}

aclError PlaitSimNoteFramework(aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    runtime.post(stream_of(runtime, stream)->device, NoteFramework{});
  });
}

aclError PlaitSimEndStep(aclrtStream stream) {
  return enter_acl(__func__, [&](Runtime& runtime) {
    submit(runtime, *stream_of(runtime, stream),
           [](Runtime& now, Stream& on) { now.post(on.device, EndStep{on.queue}); });
  });
}
