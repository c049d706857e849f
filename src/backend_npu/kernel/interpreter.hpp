// Turns instructions into the vendor's primitives, on the host or on the AICPU.
#pragma once

#include <hccl/hcomm_primitives.h>

#include "program.hpp"

namespace plait {
namespace program {

/// What changes from one run of a program to the next.
struct Frame {
  /// Stands in for the program's thread 0.
  ThreadHandle main;
  std::uint64_t input;
  std::uint64_t output;
  std::uint32_t timeout;
};

inline void* pointer(std::uint64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): device addresses
}

class Interpreter {
 public:
  /// The view has passed decode().
  Interpreter(const View& view, const Frame& frame)
      : view_(view),
        frame_(frame),
        bases_{frame.input, frame.output, view.header->scratch},
        type_(static_cast<HcommDataType>(view.header->type & 0xFF)),
        reduction_(static_cast<HcommReduceOp>(view.header->reduction & 0xFF)) {}

  ThreadHandle thread(std::uint32_t number) const {
    return number == 0 ? frame_.main : view_.threads[number].handle;
  }
  void* to(const Instruction& step) const { return address(step, step.to_space, step.to); }
  void* from(const Instruction& step) const { return address(step, step.from_space, step.from); }

  /// For the next instructions that reach a peer's output: where that starts.
  void set_peer_output(void* start) {
    bases_[static_cast<int>(Space::peer_output)] = reinterpret_cast<std::uintptr_t>(start);
  }

  /// Returns the primitive's result.
  std::int32_t issue(const Instruction& step) const {
    const ThreadHandle on = thread(step.thread);
    const auto notify = static_cast<std::uint32_t>(step.amount);
    switch (step.code) {
      case Code::copy:
        // Schedules do not know whether a call is in place.
        if (to(step) == from(step)) return 0;
        return HcommLocalCopyOnThread(on, to(step), from(step), step.amount);
      case Code::reduce:
        return HcommLocalReduceOnThread(on, to(step), from(step), count(step), type_, reduction_);
      case Code::write:
        return HcommWriteOnThread(on, channel(step), to(step), from(step), step.amount);
      case Code::write_reduce:
        return HcommWriteReduceOnThread(on, channel(step), to(step), from(step), count(step), type_,
                                        reduction_);
      case Code::read:
        return HcommReadOnThread(on, channel(step), to(step), from(step), step.amount);
      case Code::read_reduce:
        return HcommReadReduceOnThread(on, channel(step), to(step), from(step), count(step), type_,
                                       reduction_);
      case Code::channel_record: return HcommChannelNotifyRecordOnThread(on, channel(step), notify);
      case Code::channel_wait:
        return HcommChannelNotifyWaitOnThread(on, channel(step), notify, frame_.timeout);
      case Code::thread_record:
        return HcommThreadNotifyRecordOnThread(on, thread(step.other), notify);
      case Code::thread_wait: break;
    }
    return HcommThreadNotifyWaitOnThread(on, notify, frame_.timeout);
  }

 private:
  ChannelHandle channel(const Instruction& step) const { return view_.channels[step.other].handle; }
  std::uint64_t count(const Instruction& step) const {
    return step.amount / element_bytes(view_.header->type);
  }
  void* address(const Instruction& step, Space space, std::uint64_t offset) const {
    const bool remote = space == Space::remote;
    return pointer(offset +
                   (remote ? view_.channels[step.other].remote : bases_[static_cast<int>(space)]));
  }

  View view_;
  Frame frame_;
  std::uint64_t bases_[5];
  HcommDataType type_;
  HcommReduceOp reduction_;
};

}  // namespace program
}  // namespace plait
