#include "plait/fabric.hpp"

#include <string>

#include "core/fabric/schedule.hpp"
#include "plait/error.hpp"

namespace plait {
namespace {

// Rank -1 is no_peer, so a signal to it would be taken for one between lanes. An algorithm gets
// there easily, as when rank 0 signals `rank - 1`.
void refuse_no_peer(const Fabric& fabric, const Peer& peer) {
  if (peer.at(0) != no_peer) return;
  throw RuleViolation("rank " + std::to_string(fabric.rank()) +
                      " shares a signal with rank -1: there are only ranks 0 to " +
                      std::to_string(fabric.size() - 1));
}

}  // namespace

void Fabric::copy(Lane lane, const Operand& to, const Operand& from) {
  if (!to.moves() && !from.moves() && to.at(0) == from.at(0)) return;
  add({Verb::copy, lane}, no_peer, to, from);
}

void Fabric::reduce(Lane lane, const Operand& to, const Operand& from) {
  add({Verb::reduce, lane}, no_peer, to, from);
}

void Fabric::write(Lane lane, const Peer& peer, const Operand& remote, const Operand& from) {
  add({Verb::write, lane}, peer, remote, from);
}

void Fabric::write_reduce(Lane lane, const Peer& peer, const Operand& remote, const Operand& from) {
  add({Verb::write_reduce, lane}, peer, remote, from);
}

void Fabric::read(Lane lane, const Peer& peer, const Operand& to, const Operand& remote) {
  add({Verb::read, lane}, peer, to, remote);
}

void Fabric::read_reduce(Lane lane, const Peer& peer, const Operand& to, const Operand& remote) {
  add({Verb::read_reduce, lane}, peer, to, remote);
}

void Fabric::signal(Lane lane, const Peer& peer, Signal signal) {
  refuse_no_peer(*this, peer);
  add({Verb::signal, lane, Lane::main, signal}, peer, {}, {});
}

void Fabric::wait(Lane lane, const Peer& peer, Signal signal) {
  refuse_no_peer(*this, peer);
  add({Verb::wait, lane, Lane::main, signal}, peer, {}, {});
}

void Fabric::signal(Lane lane, Lane target, Signal signal) {
  add({Verb::signal, lane, target, signal}, no_peer, {}, {});
}

void Fabric::wait(Lane lane, Signal signal) {
  add({Verb::wait, lane, lane, signal}, no_peer, {}, {});
}

void Fabric::repeat(std::int64_t times, const std::function<void(Index)>& body) {
  if (open_repeat_ != nullptr) throw RuleViolation("repeats do not nest: unroll the outer one");
  if (times <= 0) return;
  if (times == 1) return body(0);

  Passage passage{.times = times};
  open_repeat_ = &passage;
  try {
    body(Index{0, 1});
  } catch (...) {
    open_repeat_ = nullptr;
    throw;
  }
  open_repeat_ = nullptr;
  if (!passage.body.empty()) enqueue_repeat(passage);
}

void Fabric::play(const Schedule& schedule) {
  if (!schedule.deterministic) allow_unordered_reductions();
  for (const Passage& passage : schedule.passages) {
    if (passage.times > 1) {
      enqueue_repeat(passage);
    } else {
      for (const Task& task : passage.body) enqueue(task);
    }
  }
}

void Fabric::enqueue_repeat(const Passage& passage) {
  passage.for_each_task([this](const Task& task) { enqueue(task); });
}

void Fabric::add(Task task, const Peer& peer, const Operand& to, const Operand& from) {
  task.peer = peer.at(0);
  task.to = to.at(0);
  task.from = from.at(0);
  if (task.is_empty() && !to.moves() && !from.moves()) return;
  if (open_repeat_ != nullptr) {
    open_repeat_->body.push_back(task);
    open_repeat_->motions.push_back({peer, to, from});
  } else if (peer.moves() || to.moves() || from.moves()) {
    throw RuleViolation("an index that depends on the iteration is used outside its repeat");
  } else {
    enqueue(task);
  }
}

}  // namespace plait
