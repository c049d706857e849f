#include "core/verify/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/verify/interleaving.hpp"
#include "core/verify/outputs.hpp"
#include "core/verify/race_checker.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

// The only signal that a rank may send to a peer that may still be in the previous call. Every call
// must leave this one free for the next, which check_next_call_can_open proves.
constexpr Signal opening_signal{0};

// Every rank's call and tasks, with all repeats written out.
struct UnrolledCall {
  std::vector<Call> calls;
  std::vector<TaskList> tasks;
  std::vector<bool> deterministic;
  std::uint64_t total = 0;
};

UnrolledCall unroll(const Hardware& hardware, const Subject& subject) {
  UnrolledCall unrolled;
  for (Rank rank = 0; rank < hardware.ranks; ++rank) {
    const Call& call = unrolled.calls.emplace_back(subject.call(rank));
    const Schedule schedule = subject.schedule(rank);
    check_rules(hardware, rank, call, schedule, Depth::every_iteration);
    TaskList& tasks = unrolled.tasks.emplace_back();
    schedule.for_each_task([&](const Task& task) { tasks.push_back(task); });
    tasks.shrink_to_fit();
    unrolled.deterministic.push_back(schedule.deterministic);
    unrolled.total += tasks.size();
  }
  return unrolled;
}

bool signals_peer(const Task& task) { return task.verb == Verb::signal && task.peer != no_peer; }

// Checks one call together with whatever the ranks run before and after it. Ranks begin and end the
// call at different times, so one rank's tasks can overlap another rank's previous or next
// operator. If the call is safe beside any such operator, it is also safe beside another call like
// itself.
class CallCheck {
 public:
  CallCheck(const Hardware& hardware, const UnrolledCall& unrolled, bool in_place)
      : hardware_(hardware),
        unrolled_(unrolled),
        in_place_(in_place),
        lowering_(place()),
        memory_(hardware.ranks, size_of(unrolled.calls.front().type)),
        checker_(
            {[this](const TaskContext& context, const DeviceTask&) { return name_of(context); },
             [this](Address address, Bytes length) { return name_of(address, length); }}) {}

  Proof run() {
    overwrite_memory(before_the_call);
    begin();
    interleave(unrolled_.tasks, lowering_, std::bind_front(&CallCheck::execute, this));
    if (const auto leftovers = checker_.leftovers(); !leftovers.empty())
      throw_if(leftovers.front());
    if (unrolled_.calls.front().op == Op::barrier) check_barrier();
    overwrite_memory(after_the_call);
    check_next_call_can_open();

    Proof proof = check_outputs(memory_, unrolled_.calls, lowering_, [&](TaskId id) {
      return name_of(static_cast<Rank>(id % hardware_.ranks), id / hardware_.ranks);
    });
    proof.tasks = unrolled_.total;
    if (checker_.unordered_reductions() > 0) {
      proof.determinism = Determinism::none;
      proof.tree.clear();
    }
    return proof;
  }

 private:
  static constexpr std::uint32_t regions_per_rank = 3;
  static constexpr std::uint32_t queues_per_rank = 256;
  // Task numbers that stand for the operators after and before the call.
  static constexpr std::uint64_t after_the_call = ~std::uint64_t{0};
  static constexpr std::uint64_t before_the_call = after_the_call - 1;

  static RegionId region_of(Rank rank, Region region) {
    return RegionId{rank * regions_per_rank + static_cast<std::uint32_t>(region)};
  }
  static QueueId queue_of(Rank rank, Lane lane = Lane::main) {
    return QueueId{rank * queues_per_rank + static_cast<std::uint32_t>(lane)};
  }
  static void throw_if(const Finding& finding) {
    if (finding) throw RuleViolation(*finding);
  }

  Lowering place() const {
    std::vector<Placement> placements;
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      Placement& placement = placements.emplace_back(Placement{rank,
                                                               {region_of(rank, Region::input)},
                                                               {region_of(rank, Region::output)},
                                                               {region_of(rank, Region::scratch)}});
      if (!in_place_) continue;
      placement.overlay(placement.output.region, *in_place_overlay(unrolled_.calls[rank], rank));
    }
    return {std::move(placements), unrolled_.calls.front().type, unrolled_.calls.front().reduction};
  }

  // The operator before or after a call on its stream may overwrite all the memory of its rank.
  void overwrite_memory(std::uint64_t when) {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      for (const Region region : {Region::input, Region::output, Region::scratch}) {
        throw_if(checker_.write({queue_of(rank), when}, {region_of(rank, region)}, ~Bytes{0}));
      }
    }
  }

  void begin() {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      const Call& call = unrolled_.calls[rank];
      const Placement& placement = lowering_.placement(rank);
      const BufferSizes sizes = buffer_sizes(call, rank);
      memory_.supply(placement.input, sizes.input, rank);
      if (call.op == Op::broadcast && rank == call.root) {
        memory_.supply(placement.output, sizes.output, rank);
      }
      starts_.push_back(checker_.mark(queue_of(rank)));
    }
  }

  void execute(Rank rank, std::uint32_t number, const DeviceTask& task) {
    const Task& issued = unrolled_.tasks[rank][number];
    const TaskContext context{queue_of(rank, issued.lane), number,
                              task.peer != no_peer && hardware_.link(rank, task.peer).posted,
                              !unrolled_.deterministic[rank]};
    // The previous call may have ended with any signal but the opening one, which the peer may not
    // have consumed yet. So such a signal may be sent only once the peer is known to be in this
    // call.
    if (signals_peer(issued) && issued.signal != opening_signal &&
        !checker_.is_after(context.queue, starts_[issued.peer])) {
      throw RuleViolation(fmt::format(
          "lost signal: {} may find rank {} still in the call before, which only signal 0 may",
          name_of(rank, number), issued.peer));
    }
    const std::uint64_t unordered = checker_.unordered_reductions();
    throw_if(checker_.execute(context, task));
    if (!moves_data(task.verb)) return;
    memory_.execute(TaskId{number} * hardware_.ranks + rank, task,
                    checker_.unordered_reductions() > unordered);
  }

  void check_barrier() {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      for (Rank other = 0; other < hardware_.ranks; ++other) {
        if (checker_.is_after(queue_of(rank), starts_[other])) continue;
        throw RuleViolation(fmt::format(
            "rank {} can leave the barrier before rank {} has entered it", rank, other));
      }
    }
  }

  void check_next_call_can_open() {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      const TaskList& tasks = unrolled_.tasks[rank];
      // Backwards, so as to blame the last signal of a channel.
      for (std::size_t number = tasks.size(); number-- > 0;) {
        const Task& task = tasks[number];
        if (!signals_peer(task) || task.signal != opening_signal) continue;
        if (checker_.can_raise(queue_of(rank), lowering_(rank, task).notify)) continue;
        throw RuleViolation(
            fmt::format("lost signal: the next call may repeat {} before rank {} has consumed it",
                        name_of(rank, number), task.peer));
      }
    }
  }

  std::string name_of(Rank rank, std::uint64_t number) const {
    if (number < before_the_call) return locate(rank, number, unrolled_.tasks[rank][number]);
    return fmt::format("the operator that rank {} runs {} the call", rank,
                       number == after_the_call ? "after" : "before");
  }

  std::string name_of(const TaskContext& context) const {
    return name_of(static_cast<Rank>(static_cast<std::uint32_t>(context.queue) / queues_per_rank),
                   context.number);
  }

  std::string name_of(Address address, Bytes length) const {
    const auto region = static_cast<std::uint32_t>(address.region);
    const auto rank = static_cast<Rank>(region / regions_per_rank);
    const Slice slice{static_cast<Region>(region % regions_per_rank), address.offset, length};
    if (slice.region == Region::output && in_place_) {
      return fmt::format("buffer[{}, {}) of rank {}", slice.offset, slice.end(), rank);
    }
    return fmt::format("{} of rank {}", describe(slice), rank);
  }

  const Hardware& hardware_;
  const UnrolledCall& unrolled_;
  bool in_place_;
  Lowering lowering_;
  SymbolicMemory memory_;
  RaceChecker checker_;
  // When each rank begins the call.
  std::vector<Moment> starts_;
};

// Reduces `proof` to what holds both out of place and in place.
void keep_common_guarantees(Proof& proof, const Proof& other) {
  proof.ranks_agree &= other.ranks_agree;
  proof.determinism = std::min(proof.determinism, other.determinism);
  if (proof.tree == other.tree) return;
  proof.determinism = std::min(proof.determinism, Determinism::repeatable);
  proof.tree.clear();
}

}  // namespace

Proof prove(const Hardware& hardware, const Subject& subject) {
  if (hardware.ranks < 1) throw InputError("there are no ranks to verify");
  const UnrolledCall unrolled = unroll(hardware, subject);
  Proof proof = CallCheck(hardware, unrolled, false).run();
  if (!allows_in_place(unrolled.calls.front().op)) return proof;
  try {
    keep_common_guarantees(proof, CallCheck(hardware, unrolled, true).run());
  } catch (const RuleViolation& violation) {
    throw RuleViolation(fmt::format("in place: {}", violation.what()));
  }
  return proof;
}

}  // namespace plait::verify
