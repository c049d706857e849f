#include "backend_npu/communicator.hpp"

#include <algorithm>
#include <future>
#include <iterator>

#include "backend_npu/owned.hpp"
#include "backend_npu/toolkit.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"

namespace plait::npu {
namespace {

/// The positions of the facts that may differ among ranks, and of the first that may not.
enum : std::size_t { fault_fact, obstacle_fact, first_equal_fact };

bool is_capturing(aclrtStream stream) {
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  return aclmdlRICaptureGetInfo(stream, &status, &graph) == ACL_SUCCESS &&
         status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
}

/// Within a group the vendor would put the call off. A group belongs to its thread, so use another.
HcclResult forward_at_once(const PlaitCall& call) {
  const Toolkit& toolkit = Toolkit::get();
  if (!toolkit.in_group()) return toolkit.forward(call);
  aclrtContext context = nullptr;
  check_acl(aclrtGetCurrentContext(&context), "aclrtGetCurrentContext");
  const auto elsewhere = [&] {
    check_acl(aclrtSetCurrentContext(context), "aclrtSetCurrentContext");
    return toolkit.forward(call);
  };
  return std::async(std::launch::async, elsewhere).get();
}

}  // namespace

Communicator::Communicator(HcclComm comm, Overrides overrides)
    : comm_(comm), overrides_(std::move(overrides)) {
  std::uint32_t rank = 0;
  std::uint32_t ranks = 0;
  check_hccl(HcclGetRankId(comm, &rank), "HcclGetRankId");
  check_hccl(HcclGetRankSize(comm, &ranks), "HcclGetRankSize");
  caller_ = {static_cast<Rank>(rank), static_cast<int>(ranks),
             product_for_soc(Toolkit::get().soc_name())->chip};
  overrides_.global_determinism = global_determinism();
}

void Communicator::prepare() {
  if (prepared_) return;
  const Lifeline::Hold held = lifeline_.hold();
  try {
    settings_ = read_settings(overrides_, Toolkit::get().is_virtual());
    if (settings_.mode != Mode::vendor) {
      caller_ =
          operators_.emplace(comm_, lifeline_, caller_.rank, caller_.ranks, settings_).caller();
    }
  } catch (const Unsupported& obstacle) {
    obstacle_ = obstacle.what();
  } catch (const Failure& refusal) {
    obstacle_ = refusal.what();  // The vendor's own operators may not need what it refused us.
  } catch (const InputError& error) {
    fault_.emplace(HCCL_E_PARA, error.what());
  }
  if (!obstacle_.empty())
    log::warn("rank {} cannot run Plait's algorithms: {}", caller_.rank, obstacle_);
  prepared_ = true;
}

Survey Communicator::survey(std::vector<Fact> facts, aclrtStream callers) {
  // The caller's stream may be held until this call returns, as hccl_test's is. But earlier calls
  // on it may still need the HCCL buffer, and then we must go after them.
  const Owned own = has_enqueued_ ? Owned(nullptr, nullptr) : make_stream();
  aclrtStream stream = has_enqueued_ ? callers : own.get();
  if (fault_ && !Toolkit::get().has_vendor()) throw Failure(*fault_);
  if (operators_ && !Toolkit::get().has_vendor()) {
    const auto ours = [this](const PlaitCall& gather) { operators_->run_plainly(gather); };
    return {std::move(facts), caller_.ranks, comm_, stream, ours};
  }
  // The vendor's AllGather works whatever the ranks' settings are.
  const Toolkit::Announcement setting_up({.op = HCCL_CMD_INVALID, .comm = comm_, .stream = stream});
  const auto theirs = [](const PlaitCall& gather) {
    check_hccl(forward_at_once(gather), "the vendor's HcclAllGather");
  };
  return {std::move(facts), caller_.ranks, comm_, stream, theirs};
}

void Communicator::agree(aclrtStream stream) {
  std::vector<Fact> facts{{"a fault", fault_ ? fault_->what() : ""},
                          {"an obstacle", obstacle_},
                          {"Plait's version", PLAIT_VERSION_TEXT},
                          {"PLAIT_MODE", std::string(name(settings_.mode))},
                          {"PLAIT_SEND_RECV", settings_.own_send_recv ? "plait" : "vendor"},
                          {"PLAIT_CHECK_CALLS", settings_.check_calls ? "1" : "0"},
                          {"PLAIT_ALGO", settings_.algorithm},
                          {"HCCL_ALGO", settings_.hccl_algo}};
  const std::size_t shared_facts = facts.size();
  if (operators_) std::ranges::move(operators_->facts(), std::back_inserter(facts));
  const Survey all = survey(facts, stream);
  agreed_ = true;

  std::optional<Rank> hindered;
  for (Rank rank = 0; rank < caller_.ranks; ++rank) {
    if (!fault_ && !all.value(rank, fault_fact).empty()) {
      fault_.emplace(HCCL_E_PARA,
                     fmt::format("rank {} has a bad setting, which its log gives in full: {}", rank,
                                 all.value(rank, fault_fact)));
    }
    if (!hindered && !all.value(rank, obstacle_fact).empty()) hindered = rank;
  }
  if (!fault_) {
    if (const auto difference =
            all.difference(first_equal_fact, hindered ? shared_facts : facts.size())) {
      fault_.emplace(HCCL_E_PARA, fmt::format("the ranks' settings differ: {}", *difference));
    }
  }
  if (hindered && !fault_) {
    log::warn("rank {} uses the vendor's library, as all ranks do, because of rank {}: {}",
              caller_.rank, *hindered,
              *hindered == caller_.rank ? obstacle_ : all.value(*hindered, obstacle_fact));
    operators_.reset();
  }
}

const char* Communicator::reason_to_forward(const PlaitCall& call) const {
  if (settings_.mode == Mode::vendor) return "PLAIT_MODE is vendor";
  if (!operators_) return "a rank cannot run Plait's algorithms";
  const Op op = hccl::op_of(call);
  if (!is_point_to_point(op) || !Toolkit::get().has_vendor()) return nullptr;
  // Neither end knows whether the other is within a group, so no rule may ask that of this one.
  if (settings_.mode == Mode::automatic) return "it is a point-to-point call";
  if (op == Op::sendrecv && !settings_.own_send_recv) return "its peer may be within a group";
  if (!agreed_ && operators_->engine() == Engine::aicpu)
    return "not every rank is known to have the kernel yet";
  return nullptr;
}

HcclResult Communicator::forward(const PlaitCall& call, const char* reason) {
  if (reason != last_reason_ || call.op != last_forwarded_) {
    log::info("rank {}: {} goes to the vendor: {}", caller_.rank, hccl::function_name(call),
              reason);
    last_reason_ = reason;
    last_forwarded_ = call.op;
  }
  return hand_over(call);
}

HcclResult Communicator::hand_over(const PlaitCall& call) {
  has_enqueued_ = true;
  const Toolkit& toolkit = Toolkit::get();
  // Put off to the end of a group, it would fall behind ours on this rank and perhaps on no other.
  const bool keeps_its_place = operators_ && !is_point_to_point(hccl::op_of(call)) &&
                               toolkit.in_group() && !is_capturing(call.stream);
  return keeps_its_place ? forward_at_once(call) : toolkit.forward(call);
}

/// The vendor may accept what we refuse, but may have a call only if it gets every rank's.
Communicator::Verdict Communicator::judge(const PlaitCall& call) const {
  try {
    return hccl::check_arguments(call, caller_) ? Verdict::sound : Verdict::empty;
  } catch (const Failure& refusal) {
    if (settings_.mode == Mode::plait || settings_.check_calls || !Toolkit::get().has_vendor())
      throw;
    // That is about types and layouts, which all ranks share. Addresses are this rank's alone.
    if (refusal.result() == HCCL_E_NOT_SUPPORT) return Verdict::unsupported;
    if (reason_to_forward(call) == nullptr) throw;
    return Verdict::sound;
  }
}

void Communicator::check(const PlaitCall& call) {
  const std::lock_guard lock(mutex_);
  if (!is_capturing(call.stream)) prepare();
  judge(call);
}

HcclResult Communicator::submit(const PlaitCall& call) {
  const std::lock_guard lock(mutex_);
  // Before anything else, since a capture forbids allocating and synchronising.
  if (is_capturing(call.stream)) return forward(call, "its stream is being captured");
  prepare();
  const Verdict verdict = judge(call);
  if (verdict == Verdict::empty) return HCCL_SUCCESS;
  if (verdict == Verdict::unsupported)
    return forward(call, "a newer CANN may accept what we refuse");

  const Op op = hccl::op_of(call);
  const bool meets_all = !is_point_to_point(op) && caller_.ranks > 1;
  if (meets_all && !agreed_) agree(call.stream);
  if (fault_) throw Failure(*fault_);
  if (meets_all && settings_.check_calls) compare_call(call);
  has_enqueued_ = true;

  if (const char* reason = reason_to_forward(call)) return forward(call, reason);
  if (op == Op::sendrecv && Toolkit::get().in_group()) {
    throw Unsupported(
        "only the vendor's library can put a Send or Recv off to the end of a group: "
        "unset PLAIT_SEND_RECV, or use HcclBatchSendRecv");
  }
  return operators_->run(call) ? HCCL_SUCCESS : hand_over(call);
}

void Communicator::compare_call(const PlaitCall& call) {
  ++collectives_;
  const std::vector<Fact> facts = facts_of(call, caller_.ranks);
  if (const auto difference = survey(facts, call.stream).difference(0, facts.size())) {
    throw Failure(HCCL_E_PARA,
                  fmt::format("the ranks differ in collective {}: {}", collectives_, *difference));
  }
}

}  // namespace plait::npu
