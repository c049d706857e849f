// Our state for one of the vendor's communicators. It sends each call to our operators or to the
// vendor's, and makes sure that every rank sends it the same way.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "backend_npu/operators.hpp"

namespace plait::npu {

class Communicator {
 public:
  Communicator(HcclComm comm, Overrides overrides);

  /// The call has a count, a communicator and a stream.
  HcclResult submit(const PlaitCall& call);
  /// Throws Failure for arguments that submit() would refuse.
  void check(const PlaitCall& call);
  Lifeline& lifeline() { return lifeline_; }

 private:
  enum class Verdict { sound, empty, unsupported };

  void prepare();
  Verdict judge(const PlaitCall& call) const;
  void agree(aclrtStream stream);
  Survey survey(std::vector<Fact> facts, aclrtStream callers);
  const char* reason_to_forward(const PlaitCall& call) const;
  HcclResult forward(const PlaitCall& call, const char* reason);
  HcclResult hand_over(const PlaitCall& call);
  void compare_call(const PlaitCall& call);

  std::mutex mutex_;
  Lifeline lifeline_;
  HcclComm comm_;
  Overrides overrides_;
  hccl::Caller caller_;
  Settings settings_;
  std::optional<Operators> operators_;
  /// Why there are no operators.
  std::string obstacle_;
  /// A bad setting. The other ranks learn of it at the first collective.
  std::optional<Failure> fault_;
  bool prepared_ = false;
  bool agreed_ = false;
  bool has_enqueued_ = false;
  std::uint64_t collectives_ = 0;
  const char* last_reason_ = nullptr;
  HcclCMDType last_forwarded_ = HCCL_CMD_INVALID;
};

}  // namespace plait::npu
