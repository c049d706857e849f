#include "core/verify/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/fabric/strand.hpp"
#include "core/verify/interleaving.hpp"
#include "core/verify/outputs.hpp"
#include "core/verify/race_checker.hpp"
#include "plait/error.hpp"

namespace plait::verify {
namespace {

// A subject, unrolled.
struct Trial {
  std::vector<Call> calls;
  std::vector<TaskList> tasks;
  std::vector<bool> deterministic;
  std::uint64_t total = 0;
  bool is_neighbour = false;
};

Trial unroll(const Hardware& hardware, const Subject& subject) {
  Trial trial;
  for (Rank rank = 0; rank < hardware.ranks; ++rank) {
    const Call& call = trial.calls.emplace_back(subject.call(rank));
    const Schedule schedule = subject.schedule(rank);
    check_rules(hardware, rank, call, schedule, Depth::every_iteration);
    TaskList& tasks = trial.tasks.emplace_back();
    schedule.for_each_task([&](const Task& task) { tasks.push_back(task); });
    trial.deterministic.push_back(schedule.deterministic);
    trial.total += tasks.size();
  }
  return trial;
}

// The worst that one of Plait's collectives can do to the call next to it: on every channel, it
// raises `ready` at once, and leaves its other signals unanswered.
Trial neighbour_of(std::span<const Trial> trials, int ranks) {
  std::vector<std::set<Rank>> peers(ranks);
  for (const Trial& trial : trials) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      for (const Task& task : trial.tasks[rank]) {
        if (task.verb != Verb::signal || task.peer == no_peer) continue;
        peers[rank].insert(task.peer);
        peers[task.peer].insert(rank);
      }
    }
  }
  Trial neighbour{.calls = std::vector<Call>(ranks, {.op = Op::batch_sendrecv}),
                  .tasks = std::vector<TaskList>(ranks),
                  .deterministic = std::vector<bool>(ranks, true),
                  .is_neighbour = true};
  for (const auto& [verb, signal] : {std::pair{Verb::signal, Strand::ready},
                                     {Verb::wait, Strand::ready},
                                     {Verb::signal, Strand::done},
                                     {Verb::signal, Strand::received},
                                     {Verb::wait, Strand::done},
                                     {Verb::wait, Strand::received}}) {
    for (Rank rank = 0; rank < ranks; ++rank) {
      for (const Rank peer : peers[rank]) {
        neighbour.tasks[rank].push_back({.verb = verb, .signal = signal, .peer = peer});
      }
    }
  }
  return neighbour;
}

// One machine, on which calls run one after the other. Nothing here orders the calls of different
// ranks: that they run in rounds is only one of the interleavings.
class Bench {
 public:
  explicit Bench(const Hardware& hardware)
      : hardware_(hardware),
        checker_({[this](const Step& step, const DeviceTask&) { return name_of(step); },
                  [this](Address address, Bytes length) { return name_of(address, length); }}) {}

  Proof run(const Trial& trial, bool in_place) {
    const Round& round = rounds_.emplace_back(Round{&trial, place(trial, in_place), in_place});
    const Call& call = trial.calls.front();
    Provenance memory(hardware_.ranks, size_of(call.type));
    const std::vector<Moment> starts = begin(round, memory);
    const std::uint64_t unordered_before = checker_.unordered_reductions();
    interleave(trial.tasks, round.lowering, [&](Rank rank, std::uint32_t number, const auto& task) {
      const Step step{queue_of(rank, trial.tasks[rank][number].lane), step_number(number),
                      task.peer != no_peer && is_posted(rank, task.peer),
                      !trial.deterministic[rank]};
      const std::uint64_t unordered = checker_.unordered_reductions();
      raise(checker_.execute(step, task));
      if (!moves_data(task.verb)) return;
      memory.execute(TaskId{number} * hardware_.ranks + rank, task,
                     checker_.unordered_reductions() > unordered);
    });
    if (const auto leftovers = checker_.leftovers(); !leftovers.empty()) raise(leftovers.front());
    if (call.op == Op::barrier) check_barrier(starts);
    hand_back_buffers();

    Proof proof = check_outputs(memory, trial.calls, round.lowering, [&](TaskId id) {
      const auto rank = static_cast<Rank>(id % hardware_.ranks);
      return locate(rank, id / hardware_.ranks, trial.tasks[rank][id / hardware_.ranks]);
    });
    proof.tasks = trial.total;
    if (checker_.unordered_reductions() > unordered_before) {
      proof.determinism = Determinism::none;
      proof.tree.clear();
    }
    return proof;
  }

 private:
  struct Round {
    const Trial* trial;
    Lowering lowering;
    bool in_place;
  };
  static constexpr std::uint32_t regions_per_rank = 3;
  static constexpr std::uint32_t queues_per_rank = 256;
  static constexpr std::uint32_t outside_the_call = ~std::uint32_t{0};

  static RegionId region_of(Rank rank, Region region) {
    return RegionId{rank * regions_per_rank + static_cast<std::uint32_t>(region)};
  }
  static QueueId queue_of(Rank rank, Lane lane) {
    return QueueId{rank * queues_per_rank + static_cast<std::uint32_t>(lane)};
  }
  std::uint64_t step_number(std::uint32_t task) const { return (rounds_.size() - 1) << 32 | task; }
  static void raise(const Finding& finding) {
    if (finding) throw RuleViolation(*finding);
  }

  Lowering place(const Trial& trial, bool in_place) const {
    std::vector<Placement> placements;
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      Placement& placement = placements.emplace_back(Placement{rank,
                                                               {region_of(rank, Region::input)},
                                                               {region_of(rank, Region::output)},
                                                               {region_of(rank, Region::scratch)}});
      if (!in_place) continue;
      placement.overlay(placement.output.region, *in_place_overlay(trial.calls[rank], rank));
    }
    return {std::move(placements), trial.calls.front().type, trial.calls.front().reduction};
  }

  std::vector<Moment> begin(const Round& round, Provenance& memory) {
    std::vector<Moment> starts;
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      const Call& call = round.trial->calls[rank];
      const Placement& placement = round.lowering.placement(rank);
      const BufferSizes sizes = buffer_sizes(call, rank);
      memory.supply(placement.input, sizes.input, rank);
      if (call.op == Op::broadcast && rank == call.root) {
        memory.supply(placement.output, sizes.output, rank);
      }
      starts.push_back(checker_.mark(queue_of(rank, Lane::main)));
    }
    return starts;
  }

  // What follows a call on its stream may overwrite all the memory of its rank.
  void hand_back_buffers() {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      const Step step{queue_of(rank, Lane::main), step_number(outside_the_call)};
      for (const Region region : {Region::input, Region::output, Region::scratch}) {
        raise(checker_.write(step, {region_of(rank, region)}, ~Bytes{0}));
      }
    }
  }

  void check_barrier(const std::vector<Moment>& starts) {
    for (Rank rank = 0; rank < hardware_.ranks; ++rank) {
      for (Rank other = 0; other < hardware_.ranks; ++other) {
        if (checker_.is_after(queue_of(rank, Lane::main), starts[other])) continue;
        throw RuleViolation(fmt::format(
            "rank {} can leave the barrier before rank {} has entered it", rank, other));
      }
    }
  }

  bool is_posted(Rank rank, Rank peer) {
    const auto [entry, is_new] = posted_.try_emplace(std::int64_t{rank} * hardware_.ranks + peer);
    if (is_new) entry->second = hardware_.link(rank, peer).posted;
    return entry->second;
  }

  std::string name_of(const Step& step) const {
    const auto rank = static_cast<Rank>(static_cast<std::uint32_t>(step.queue) / queues_per_rank);
    const auto number = static_cast<std::uint32_t>(step.number);
    const Round& round = rounds_[step.number >> 32];
    const bool is_present = &round == &rounds_.back();
    if (number == outside_the_call) {
      return fmt::format("the operator that rank {} runs {} the call", rank,
                         is_present ? "after" : "before");
    }
    if (round.trial->is_neighbour) {
      return fmt::format("the {} collective of rank {} (which may {} with {})",
                         is_present ? "next" : "previous", rank, is_present ? "start" : "end",
                         describe(round.trial->tasks[rank][number]));
    }
    std::string task = locate(rank, number, round.trial->tasks[rank][number]);
    if (is_present) return task;
    return fmt::format("{} of an earlier {}", task, name(round.trial->calls[rank].op));
  }

  std::string name_of(Address address, Bytes length) const {
    const auto region = static_cast<std::uint32_t>(address.region);
    const auto rank = static_cast<Rank>(region / regions_per_rank);
    const Slice slice{static_cast<Region>(region % regions_per_rank), address.offset, length};
    if (slice.region == Region::output && rounds_.back().in_place) {
      return fmt::format("buffer[{}, {}) of rank {}", slice.offset, slice.end(), rank);
    }
    return fmt::format("{} of rank {}", describe(slice), rank);
  }

  const Hardware& hardware_;
  RaceChecker checker_;
  std::vector<Round> rounds_;
  std::unordered_map<std::int64_t, bool> posted_;
};

// What holds of both runs of one subject.
void weaken(Proof& proof, const Proof& other) {
  proof.ranks_agree &= other.ranks_agree;
  proof.determinism = std::min(proof.determinism, other.determinism);
  if (proof.tree == other.tree) return;
  proof.determinism = std::min(proof.determinism, Determinism::repeatable);
  proof.tree.clear();
}

}  // namespace

std::vector<Proof> prove(const Hardware& hardware, std::span<const Subject> subjects) {
  if (hardware.ranks < 1) throw InputError("there are no ranks to verify");
  std::vector<Trial> trials;
  for (const Subject& subject : subjects) trials.push_back(unroll(hardware, subject));

  const Trial neighbour = neighbour_of(trials, hardware.ranks);
  Bench bench(hardware);
  bench.run(neighbour, false);
  std::vector<Proof> proofs;
  for (const bool again : {false, true}) {
    for (std::size_t index = 0; index < trials.size(); ++index) {
      const Op op = trials[index].calls.front().op;
      const bool in_place = again && allows_in_place(op);
      try {
        Proof proof = bench.run(trials[index], in_place);
        if (again) {
          weaken(proofs[index], proof);
        } else {
          proofs.push_back(std::move(proof));
        }
      } catch (const RuleViolation& violation) {
        if (!again && trials.size() == 1) throw;
        throw RuleViolation(fmt::format("in call {} ({}{}): {}",
                                        (again ? trials.size() : 0) + index + 1, name(op),
                                        in_place ? ", in place" : "", violation.what()));
      }
    }
  }
  bench.run(neighbour, false);
  return proofs;
}

Proof prove(const Hardware& hardware, const Subject& subject) {
  return prove(hardware, std::span(&subject, 1)).front();
}

}  // namespace plait::verify
