// Plants each kind of bug at every task of right schedules. The verifier must find them all.
#include <gmock/gmock.h>

#include <algorithm>

#include "core/verify/specimens.hpp"

namespace plait::verify {
namespace {

using Ranked = std::vector<std::vector<Task>>;

struct Mutation {
  const char* name;
  // Returns false if it does not apply to that task.
  bool (*plant)(Ranked& ranks, Rank rank, std::size_t at);
};

bool drop_task(Ranked& ranks, Rank rank, std::size_t at) {
  ranks[rank].erase(ranks[rank].begin() + static_cast<std::ptrdiff_t>(at));
  return true;
}

// Removes the matching signal as well, so that the bug is not found merely as a leftover signal.
bool drop_handshake(Ranked& ranks, Rank rank, std::size_t at) {
  const Task wait = ranks[rank][at];
  if (wait.verb != Verb::wait || wait.peer == no_peer) return false;
  std::erase(ranks[rank], wait);
  std::erase_if(ranks[wait.peer], [&](const Task& task) {
    return task.verb == Verb::signal && task.peer == rank && task.signal == wait.signal;
  });
  return true;
}

bool shift_source(Ranked& ranks, Rank rank, std::size_t at) {
  ranks[rank][at].from.offset += 4;
  return moves_data(ranks[rank][at].verb);
}

bool shift_target(Ranked& ranks, Rank rank, std::size_t at) {
  ranks[rank][at].to.offset += 4;
  return moves_data(ranks[rank][at].verb);
}

bool shorten(Ranked& ranks, Rank rank, std::size_t at) {
  Task& task = ranks[rank][at];
  task.to.length = task.from.length -= 4;
  return moves_data(task.verb);
}

bool do_twice(Ranked& ranks, Rank rank, std::size_t at) {
  const Task task = ranks[rank][at];
  ranks[rank].insert(ranks[rank].begin() + static_cast<std::ptrdiff_t>(at), task);
  return reduces(task.verb) || !moves_data(task.verb);
}

bool overwrite_for_reduce(Ranked& ranks, Rank rank, std::size_t at) {
  Verb& verb = ranks[rank][at].verb;
  if (!reduces(verb)) return false;
  verb = verb == Verb::reduce ? Verb::copy : Verb::write;
  return true;
}

// Both ends use `ready` in the place of another signal.
bool reuse_signal(Ranked& ranks, Rank rank, std::size_t at) {
  const Task signal = ranks[rank][at];
  if (signal.verb != Verb::signal || signal.peer == no_peer || signal.signal != taken) return false;
  for (Task& task : ranks[rank]) {
    if (task == signal) task.signal = ready;
  }
  for (Task& task : ranks[signal.peer]) {
    if (task.verb == Verb::wait && task.peer == rank && task.signal == taken) task.signal = ready;
  }
  return true;
}

void expect_all_found(const Program& program, const Hardware& hardware, const Mutation& mutation) {
  const Subject right = subject_of(program, hardware, {Op::allreduce, 6});
  Ranked original(hardware.ranks);
  for (Rank rank = 0; rank < hardware.ranks; ++rank) {
    right.schedule(rank).for_each_task([&](const Task& task) { original[rank].push_back(task); });
  }
  int planted = 0;
  for (Rank rank = 0; rank < hardware.ranks; ++rank) {
    for (std::size_t at = 0; at < original[rank].size(); ++at) {
      Ranked mutant = original;
      if (!mutation.plant(mutant, rank, at)) continue;
      ++planted;
      const auto schedule = [&](Rank of) { return Schedule{{{.body = mutant[of]}}}; };
      EXPECT_THAT(violation_of([&] { prove(hardware, {right.call, schedule}); }),
                  testing::ContainsRegex("rank [0-9], lane [0-9], task [0-9]|no task writes it"))
          << "at " << locate(rank, at, original[rank][at]);
    }
  }
  EXPECT_GT(planted, 0);
}

TEST(Mutations, AreAllFoundAndLocated) {
  for (const Mutation& mutation : {Mutation{"drop a task", drop_task},
                                   {"drop a wait and its signal", drop_handshake},
                                   {"shift a source", shift_source},
                                   {"shift a target", shift_target},
                                   {"shorten a transfer", shorten},
                                   {"reduce, signal or wait twice", do_twice},
                                   {"overwrite where it should reduce", overwrite_for_reduce},
                                   {"reuse a signal", reuse_signal}}) {
    SCOPED_TRACE(mutation.name);
    expect_all_found(ring_allreduce, hardware_of(3, roce_link), mutation);
    expect_all_found(mesh_allreduce, hardware_of(3), mutation);
  }
}

}  // namespace
}  // namespace plait::verify
