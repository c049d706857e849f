// Our state for one of the vendor's communicators. It sends each call to our operators or to the
// vendor's, and makes sure that every rank sends it the same way.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "backend_npu/accurate_sum.hpp"
#include "backend_npu/handle_probe.hpp"
#include "backend_npu/operators.hpp"

namespace plait::npu {

/// Whether all ranks are sure to register memory between the same two calls.
enum class Registration : std::uint8_t { by_all_ranks, by_each_rank };

class Communicator {
 public:
  Communicator(HcclComm comm, Overrides overrides);

  /// The call has a count, a communicator and a stream.
  HcclResult submit(const PlaitCall& call);
  /// Throws HcclError for arguments that submit() would refuse.
  void check(const PlaitCall& call);
  /// The vendor's operators skip their staging copies for such memory. Ours do so only for the
  /// windows that a kernel can reach. For any other kind `auto` forwards every call from here on,
  /// if the ranks can agree on when that is.
  void note_registered_memory(Registration kind);
  DestroyGuard& destroy_guard() { return destroy_guard_; }
  const HandleProbe& probe() const { return probe_; }

 private:
  enum class Verdict { sound, empty, unsupported };

  void prepare();
  /// Runs `step`, and keeps an error in `fault_` if it is a bad setting, and otherwise in
  /// `obstacle_`.
  void attempt(const std::function<void()>& step);
  void start_operators(std::vector<Seat> seats);
  Verdict judge(const PlaitCall& call) const;
  void agree(aclrtStream stream);
  void open_channels_for_plugins();
  void note_reason_to_yield();
  Survey compare_settings(aclrtStream stream);
  void agree_on_channels(aclrtStream stream);
  Survey survey(std::vector<Fact> facts, aclrtStream callers);
  bool needs_accurate_sum(const PlaitCall& call) const;
  void sum_accurately(const PlaitCall& call);
  /// Gives a sound call to one of the two libraries.
  HcclResult dispatch(const PlaitCall& call);
  const char* reason_to_forward(const PlaitCall& call) const;
  HcclResult forward(const PlaitCall& call, const char* reason);
  HcclResult hand_over(const PlaitCall& call);
  void compare_call(const PlaitCall& call);

  std::mutex mutex_;
  DestroyGuard destroy_guard_;
  HcclComm comm_;
  Overrides overrides_;
  hccl::Caller caller_;
  Settings settings_;
  HandleProbe probe_;
  std::optional<Operators> operators_;
  bool accumulates_in_fp32_ = false;
  std::optional<AccurateSum> accurate_sum_;
  /// Where this rank is, if the rank graph does not locate the others. The ranks exchange these at
  /// the first collective, and only then are the operators made.
  std::optional<Seat> own_seat_;
  std::optional<int> shared_channel_notifies_;
  /// Why Plait's algorithms cannot run on this rank. All ranks then use the vendor's library.
  std::string obstacle_;
  /// A bad setting. The other ranks learn of it at the first collective.
  std::optional<HcclError> fault_;
  bool prepared_ = false;
  bool agreed_ = false;
  bool has_enqueued_ = false;
  bool has_registered_memory_ = false;
  bool has_windows_ = false;
  std::uint64_t collectives_ = 0;
  const char* last_reason_ = nullptr;
  HcclCMDType last_forwarded_ = HCCL_CMD_INVALID;
};

}  // namespace plait::npu
