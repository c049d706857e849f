#include "backend_npu/communicator.hpp"

#include <algorithm>
#include <future>
#include <iterator>
#include <sstream>

#include "backend_npu/comparison.hpp"
#include "backend_npu/owned.hpp"
#include "backend_npu/rank_graph.hpp"
#include "backend_npu/toolkit.hpp"
#include "core/base/log.hpp"
#include "core/fabric/call.hpp"
#include "core/fabric/lane_scope.hpp"

namespace plait::npu {
namespace {

/// Positions in the list of facts that the ranks compare. The first two may differ among ranks, and
/// the rest may not. After the settings come either a rank's seat and its channels' notifies, or
/// Operators::facts.
enum : std::size_t { fault_fact, obstacle_fact, first_equal_fact, after_settings = 8 };

constexpr const char* registered_memory = "memory is registered with the vendor";

std::vector<Seat> seats_in(const Survey& all, int ranks) {
  std::vector<Seat> seats(ranks);
  for (Rank rank = 0; rank < ranks; ++rank) {
    std::istringstream(std::string(all.value(rank, after_settings))) >> seats[rank].server >>
        seats[rank].device;
  }
  return seats;
}

int fewest_shared_notifies(const Survey& all, int ranks) {
  int fewest = signals_per_channel;
  for (Rank rank = 0; rank < ranks; ++rank) {
    fewest = std::min(fewest, std::stoi(std::string(all.value(rank, after_settings + 1))));
  }
  return fewest;
}

bool is_capturing(aclrtStream stream) {
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI graph = nullptr;
  return aclmdlRICaptureGetInfo(stream, &status, &graph) == ACL_SUCCESS &&
         status != ACL_MODEL_RI_CAPTURE_STATUS_NONE;
}

/// Forwards a call that must be enqueued now. Within a group the vendor would defer it, but a group
/// belongs to its thread, so a call from another thread is not deferred.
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
  caller_ = {static_cast<Rank>(rank), static_cast<int>(ranks), Toolkit::get().chip()};
  overrides_.global_determinism = global_determinism();
}

void Communicator::prepare() {
  if (prepared_) return;
  const DestroyGuard::Hold held = destroy_guard_.hold();
  const Toolkit& toolkit = Toolkit::get();
  const ChipTraits& chip = traits_of(caller_.chip);
  if (chip.primitives.has_dispatcher) probe_.set(comm_);
  attempt([&] {
    settings_ = read_settings(overrides_, toolkit.is_virtual());
    accumulates_in_fp32_ = accumulates_in_fp32();
    if (settings_.mode == Mode::vendor) return;
    if (!chip.rank_graph.locates_all_ranks && caller_.ranks > 1 && toolkit.has_vendor()) {
      own_seat_ = discover_own_seat(comm_, caller_.rank, caller_.ranks);
    } else {
      start_operators(discover_seats(comm_, caller_.ranks));
    }
  });
  prepared_ = true;
}

void Communicator::start_operators(std::vector<Seat> seats) {
  operators_.emplace(Membership{comm_, caller_.rank, std::move(seats), shared_channel_notifies_},
                     destroy_guard_, settings_);
  caller_ = operators_->caller();
}

void Communicator::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const Unsupported& obstacle) {
    obstacle_ = obstacle.what();
  } catch (const HcclError& refusal) {
    obstacle_ = refusal.what();  // The vendor's own operators may not need what it refused us.
  } catch (const InputError& error) {
    fault_.emplace(HCCL_E_PARA, error.what());
  }
  if (!obstacle_.empty())
    log::warn("rank {} cannot run Plait's algorithms: {}", caller_.rank, obstacle_);
}

Survey Communicator::survey(std::vector<Fact> facts, aclrtStream callers) {
  // This throws if the communicator is gone: destroying it may be what ended a wait for channels.
  destroy_guard_.hold().unlock();
  // The caller's stream may be blocked until this call returns, as hccl_test's is, so the survey
  // uses a stream of its own. But earlier calls on the caller's stream may still need the HCCL
  // buffer, and if there are any, the survey must go after them.
  const Owned own = has_enqueued_ ? Owned(nullptr, nullptr) : make_stream();
  aclrtStream stream = has_enqueued_ ? callers : own.get();
  if (fault_ && !Toolkit::get().has_vendor()) throw HcclError(*fault_);
  if (operators_ && (!Toolkit::get().has_vendor() || operators_->goes_round_dead_parts())) {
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
  if (own_seat_) open_channels_for_plugins();
  const Survey all = compare_settings(stream);
  if (std::exchange(own_seat_, std::nullopt) && !fault_) {
    {
      const DestroyGuard::Hold held = destroy_guard_.hold();
      shared_channel_notifies_ = fewest_shared_notifies(all, caller_.ranks);
      attempt([&] { start_operators(seats_in(all, caller_.ranks)); });
    }
    compare_settings(stream);
  }
  if (operators_ && !fault_ && operators_->may_yield() && !operators_->goes_round_dead_parts())
    agree_on_channels(stream);
  agreed_ = true;
}

// Plugins may use more signals than the vendor's channels have. The first survey runs on the
// vendor's AllGather, which would open such channels for good, so ours are opened before it. A
// large communicator skips this, since it cannot afford a channel to every peer.
void Communicator::open_channels_for_plugins() {
  constexpr int most_ranks_at_once = 128;
  shared_channel_notifies_ = LaneScope::channel_signals;
  if (settings_.plugins.empty() || caller_.ranks > most_ranks_at_once) return;
  attempt([&] {
    open_ahead_of_vendor(comm_, caller_.rank, caller_.ranks, signals_per_channel);
    if (!has_enqueued_) shared_channel_notifies_ = signals_per_channel;
  });
}

void Communicator::note_reason_to_yield() {
  if (!operators_) return;
  std::optional<std::string> reason = operators_->reason_to_yield();
  if (settings_.mode == Mode::automatic && Toolkit::get().has_vendor()) {
    if (has_registered_memory_) reason = registered_memory;
    if (reason) obstacle_ = *reason;
  } else if (reason) {
    log::warn("rank {} runs Plait's algorithms as asked, although {}", caller_.rank, *reason);
  }
}

Survey Communicator::compare_settings(aclrtStream stream) {
  note_reason_to_yield();
  std::vector<Fact> facts{
      {"a fault", fault_ ? fault_->what() : ""},
      {"an obstacle", obstacle_},
      {"Plait's version", PLAIT_VERSION_TEXT},
      {"PLAIT_MODE", std::string(name(settings_.mode))},
      {"PLAIT_SEND_RECV", settings_.own_send_recv ? "plait" : "vendor"},
      // A survey has a fixed number of facts, so these two share one.
      {"PLAIT_ACCUMULATE or PLAIT_CHECK_CALLS",
       fmt::format("{}, {:d}", accumulates_in_fp32_ ? "fp32" : "native", settings_.check_calls)},
      {"PLAIT_ALGO", settings_.algorithm},
      {"HCCL_ALGO", settings_.hccl_algo}};
  if (own_seat_) {
    facts.push_back({"the seat", fmt::format("{} {}", own_seat_->server, own_seat_->device)});
    facts.push_back({"a channel's notifies", std::to_string(shared_channel_notifies_.value_or(0))});
  }
  if (operators_) std::ranges::move(operators_->facts(), std::back_inserter(facts));
  Survey all = survey(facts, stream);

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
    if (const auto difference = all.difference(
            first_equal_fact, hindered || own_seat_ ? std::size_t{after_settings} : facts.size())) {
      fault_.emplace(HCCL_E_PARA, fmt::format("the ranks' settings differ: {}", *difference));
    }
  }
  if (hindered && !fault_) {
    log::warn("rank {} uses the vendor's library, as all ranks do, because of rank {}: {}",
              caller_.rank, *hindered,
              *hindered == caller_.rank ? obstacle_ : all.value(*hindered, obstacle_fact));
    operators_.reset();
    own_seat_.reset();
  }
  return all;
}

void Communicator::agree_on_channels(aclrtStream stream) {
  const Survey all = survey({{"a failure", operators_->open_first_channels()}}, stream);
  for (Rank rank = 0; rank < caller_.ranks; ++rank) {
    if (all.value(rank, 0).empty()) continue;
    log::warn(
        "rank {} uses the vendor's library, as all ranks do: a channel does not open on rank {}: "
        "{}",
        caller_.rank, rank, all.value(rank, 0));
    return operators_.reset();
  }
}

void Communicator::note_registered_memory(Registration kind) {
  const std::lock_guard lock(mutex_);
  if (kind == Registration::by_all_ranks && kernels_reach_windows()) {
    has_windows_ = true;
  } else {
    has_registered_memory_ |= kind == Registration::by_all_ranks || !agreed_;
  }
}

const char* Communicator::reason_to_forward(const PlaitCall& call) const {
  if (settings_.mode == Mode::vendor) return "PLAIT_MODE is vendor";
  if (thread_forwards_all_calls()) return "the program has asked for that";
  if (!operators_ && !own_seat_) return "a rank cannot run Plait's algorithms";
  const Op op = hccl::op_of(call);
  if (!Toolkit::get().has_vendor()) return nullptr;
  if (agreed_ && has_registered_memory_ && settings_.mode == Mode::automatic) {
    return registered_memory;
  }
  if (!is_point_to_point(op)) return nullptr;
  // Both ends of a message must choose the same library, and neither knows whether the other is
  // within a group. So the rules below must not depend on whether this end is.
  if (settings_.mode == Mode::automatic) return "it is a point-to-point call";
  if (op == Op::sendrecv && !settings_.own_send_recv) return "its peer may be within a group";
  if (!agreed_ && (!operators_ || traits_of(operators_->engine()).issues_from_aicpu))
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
  count_forwarded_call();
  has_enqueued_ = true;
  const Toolkit& toolkit = Toolkit::get();
  // If the vendor deferred this collective to the end of a group, it would run after our later
  // calls on this rank, and perhaps before them on a rank that has no group.
  const bool keeps_its_place = (operators_ || own_seat_) && !is_point_to_point(hccl::op_of(call)) &&
                               toolkit.in_group() && !is_capturing(call.stream);
  if (keeps_its_place) return forward_at_once(call);
  return operators_ ? operators_->forward(call) : toolkit.forward(call);
}

/// Checks the arguments. A newer vendor's library may accept what we refuse, but a call can be
/// forwarded only if every rank forwards it.
Communicator::Verdict Communicator::judge(const PlaitCall& call) const {
  try {
    return hccl::check_arguments(call, caller_) ? Verdict::sound : Verdict::empty;
  } catch (const HcclError& refusal) {
    if (settings_.mode == Mode::plait || settings_.check_calls || !Toolkit::get().has_vendor())
      throw;
    // HCCL_E_NOT_SUPPORT concerns types and layouts, so all ranks get it. Other errors, such as a
    // bad address, may be this rank's alone.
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
  if (is_capturing(call.stream)) {
    if (!prepared_) accumulates_in_fp32_ = accumulates_in_fp32();
    if (!needs_accurate_sum(call)) return forward(call, "its stream is being captured");
    throw Unsupported("PLAIT_ACCUMULATE=fp32 adds on the host, which a captured stream cannot");
  }
  prepare();
  const Verdict verdict = judge(call);
  if (verdict == Verdict::empty) return HCCL_SUCCESS;
  if (verdict == Verdict::unsupported)
    return forward(call, "a newer CANN may accept what we refuse");

  const Op op = hccl::op_of(call);
  const bool meets_all = !is_point_to_point(op) && caller_.ranks > 1;
  if (meets_all && !agreed_) agree(call.stream);
  if (fault_) throw HcclError(*fault_);
  if (meets_all && settings_.check_calls) compare_call(call);
  if (!needs_accurate_sum(call)) return dispatch(call);
  sum_accurately(call);
  return HCCL_SUCCESS;
}

// A sum of two ranks is rounded only once anyway.
bool Communicator::needs_accurate_sum(const PlaitCall& call) const {
  return accumulates_in_fp32_ && sums_short_floats(call) && caller_.ranks > 2 &&
         !thread_forwards_all_calls();
}

void Communicator::sum_accurately(const PlaitCall& call) {
  if (!accurate_sum_) {
    log::info("rank {}: sums of bf16 and fp16 are added on the host, in fp32", caller_.rank);
    accurate_sum_.emplace(caller_.rank, caller_.ranks);
  }
  accurate_sum_->enqueue(call, [this](const PlaitCall& step) {
    check_hccl(dispatch(step), hccl::function_name(step));
  });
}

HcclResult Communicator::dispatch(const PlaitCall& call) {
  if (const char* reason = reason_to_forward(call)) return forward(call, reason);
  if (has_windows_) operators_->look_for_windows();
  if (hccl::op_of(call) == Op::sendrecv && Toolkit::get().in_group()) {
    throw Unsupported(
        "only the vendor's library can put a Send or Recv off to the end of a group: "
        "unset PLAIT_SEND_RECV, or use HcclBatchSendRecv");
  }
  if (!operators_->run(call)) return hand_over(call);
  has_enqueued_ = true;
  return HCCL_SUCCESS;
}

void Communicator::compare_call(const PlaitCall& call) {
  ++collectives_;
  const std::vector<Fact> facts = facts_of(call, caller_.ranks);
  if (const auto difference = survey(facts, call.stream).difference(0, facts.size())) {
    throw HcclError(HCCL_E_PARA, fmt::format("the ranks differ in collective {}: {}", collectives_,
                                             *difference));
  }
}

}  // namespace plait::npu
