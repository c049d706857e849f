// Builds the step of a job in which every rank runs one list, as SimAI's and AICB's workloads are.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "replay/source.hpp"

namespace plait::replay {

/// Ranks are in Megatron's order: tensor, expert, data, pipeline.
struct Degrees {
  int tensor = 1;
  /// It divides the data-parallel degree.
  int expert = 1;
  int pipeline = 1;
  /// 0 if the file does not say.
  int ranks = 0;
};

class ParallelStep {
 public:
  enum class Group : std::uint8_t {
    all,
    tensor,
    expert,
    expert_tensor,
    data,
    expert_data,
    pipeline
  };

  /// The options' `data` overrides the number of ranks, and their `ranks` stand in for a missing
  /// one. Throws InputError if the degrees do not fit it.
  ParallelStep(const Degrees& degrees, const SourceOptions& options, const std::string& file);

  int size_of(Group group) { return static_cast<int>(groups_of(group)->members.front().size()); }

  void compute(Seconds time) { unwritten_compute_ += time; }
  void idle(Seconds time);
  /// Of bf16, with a whole buffer of `bytes`. A group of one rank has nothing to do.
  void call(Op op, Bytes bytes, Group group, int line);
  /// The same, but what follows does not wait for it.
  void call_aside(Op op, Bytes bytes, Group group, int line);
  /// Each stage sends to the next one, or to the one before, so many times.
  void send_along_pipeline(Bytes bytes, bool forward, int times, int line);

  Source finish(Figures figures) &&;

 private:
  const std::shared_ptr<const Groups>& groups_of(Group group);
  void write_compute(bool is_awaited);
  void write_call(const Collective& collective, Group group, Action action);

  Degrees degrees_;
  Step step_;
  bool takes_all_ranks_ = false;
  Seconds unwritten_compute_ = 0;
  CollectivePool pool_;
  std::map<Group, std::shared_ptr<const Groups>> groups_;
};

}  // namespace plait::replay
