// The simulated cluster, and the work that has been submitted to it but has not run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "backend_sim/machine.hpp"
#include "virtual_cann/server/job_state.hpp"
#include "virtual_cann/server/memory.hpp"
#include "virtual_cann/server/recorder.hpp"
#include "virtual_cann/server/time_report.hpp"

namespace plait::cann {

class World {
 public:
  World(Cluster hardware, bool traces);

  Cluster cluster;
  /// Set while the machine runs.
  std::function<void(const sim::FinishedTask&)> on_task;
  sim::Machine machine;
  verify::RaceChecker checker;
  DeviceMemory memory;
  TimeReport time_report;
  std::optional<Recorder> recorder;
  /// The race checker may name a compute operator long after it has run.
  std::set<std::string> operator_names;
  /// It fails the job. A framework only warns of an error that it meets while it shuts down.
  bool has_race_in_framework = false;

  /// Takes the same NPUs with other links. Only before any memory or work exists.
  void replace_links(Cluster hardware) noexcept;

  const EngineCosts& costs(Engine engine) const { return cluster.product().device.costs(engine); }
  /// How late the device's host is, if it is a straggler.
  Seconds lateness(Rank device) const;

  /// The first of a new block of ids for notifies or a channel. No process picks ids from it.
  std::uint64_t new_ids();
  IssuerState new_issuer(std::string name);
  const std::string& name_of(QueueId queue) const;

  Queue& add_queue(Host& host, CommId owner, std::string_view kind);
  /// Its pending steps are dropped, and their communicators fail.
  void remove_queue(Queue& queue, const std::string& why);
  /// Null once it is removed.
  Queue* find(QueueId queue);
  Queue& queue(QueueId id);
  /// The host's streams that have pending work of the communicator.
  std::vector<QueueId> busy_streams(const Host& host, CommId comm);

  /// Creates the mark if this is the first request to name it.
  std::shared_ptr<Mark> mark(MarkId id, Host& host);
  void forget(MarkId id) { marks_.erase(id); }

  /// Stamps the step with the caller's clock, and appends it. If its communicator or the queue has
  /// failed, the other fails too and the step is dropped.
  void push(const Caller& caller, Queue& queue, QueuedStep step);
  /// Tells the recorder, if there is one, that the caller's clock is about to go on to `resumed`.
  void record_wait(const Caller& caller, const Mark* mark, Seconds resumed) {
    if (recorder) recorder->add_wait(caller, mark, resumed, steps_issued_);
  }
  /// Releases what a step holds, once it has run or been dropped.
  void retire(const QueuedStep& step);

  /// Drops all its pending work, and fails the queues that held it. The first reason stays.
  void fail(Communicator& comm, const WorkFailure& failure);
  /// Drops all its pending work, and fails the communicators that this belongs to.
  void fail(Queue& queue, const WorkFailure& failure);
  /// It grows whenever pending work is dropped.
  std::uint64_t failures() const { return failures_; }

 private:
  void hold_operands(const QueuedStep& step);

  std::map<QueueId, Queue> queues_;
  std::vector<std::string> queue_names_;
  std::unordered_map<MarkId, std::shared_ptr<Mark>> marks_;
  std::uint64_t next_id_ = 1;
  std::uint64_t steps_issued_ = 0;
  std::uint64_t failures_ = 0;
};

}  // namespace plait::cann
