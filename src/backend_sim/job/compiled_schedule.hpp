// A rank's schedule in the form that the simulator runs: sorted by lane, and with all that ranks
// have in common kept once.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "core/fabric/schedule.hpp"

namespace plait::sim {

/// Ranks of one algorithm mostly run the same tasks with different peers and lengths. So a task is
/// split into an Instruction, which ranks can share, and tables of peers, lengths and operands.
/// A *port* is an index into the table of peers.
struct CompiledSchedule {
  /// A task without its peer and operands.
  struct Instruction {
    Verb verb = Verb::copy;
    Lane target = Lane::main;
    Signal signal{};
    /// Its peer or operands change with the iteration.
    bool moves = false;
    /// The index of its peer in `peers`, or no_peer.
    std::int32_t port : 31 = no_peer;
    std::uint32_t touches_user_memory : 1 = 0;
    /// Its index among the tasks of its section, over all lanes.
    std::uint32_t position = 0;
    /// Its index in `motions` if it moves, and otherwise in `lengths` and `operands`.
    std::uint32_t detail = 0;

    bool operator==(const Instruction&) const = default;
  };

  /// The instructions that a lane has in one section. They begin where the previous run ends.
  struct Run {
    std::uint32_t section = 0;
    std::uint32_t end = 0;

    bool operator==(const Run&) const = default;
  };

  struct LaneCode {
    std::vector<Instruction> instructions;
    std::vector<Run> runs;

    bool operator==(const LaneCode&) const = default;
  };

  /// A task of a repeat that is empty in some iterations, and is then not issued.
  struct Gap {
    std::uint32_t position = 0;
    std::uint32_t motion = 0;
  };

  /// A passage of the schedule, without its tasks: `size` of them, repeated `times` times.
  struct Section {
    std::int64_t times = 1;
    std::uint32_t size = 0;
    /// How many tasks are issued before it.
    std::uint64_t first = 0;
    /// Its motions end here, and begin where those of the section before it end.
    std::uint32_t motions_end = 0;
    /// It has no motions, so all its iterations are alike.
    bool steady = true;
    std::vector<Gap> gaps{};
  };

  std::shared_ptr<const std::vector<LaneCode>> lanes;
  std::shared_ptr<const std::vector<Bytes>> lengths;
  /// In the order of first use.
  std::vector<Rank> peers;
  std::vector<Section> sections;
  std::vector<Motion> motions;
  /// Each destination and source. Empty where only time is simulated.
  std::vector<std::pair<Slice, Slice>> operands;
  /// How many tasks one call issues.
  std::uint64_t tasks = 0;
  /// A hash of `lanes` and `lengths`.
  std::uint64_t hash = 0;
  /// A hash of what it does with each port, in the order of issue, without lanes or lengths.
  std::uint64_t skeleton = 0;
  bool deterministic = true;
};

/// Whether the operand's length depends on the iteration.
bool changes_length(const Operand& operand);

/// Compiles the schedules of one team, and stores their equal parts once.
class ScheduleCompiler {
 public:
  ScheduleCompiler(int ranks, bool keep_operands);

  CompiledSchedule operator()(const Schedule& schedule);

 private:
  template <class T>
  using Known = std::unordered_multimap<std::uint64_t, std::shared_ptr<const T>>;

  void add_passage(CompiledSchedule& compiled, const Passage& passage);
  void add_instruction(CompiledSchedule& compiled, const Task& task, const Motion* motion);
  bool keeps(const Motion& motion) const;

  bool keep_operands_;
  /// For each rank, its port in the schedule being compiled, or no_peer.
  std::vector<std::int32_t> ports_;
  std::vector<CompiledSchedule::LaneCode> lanes_;
  std::vector<Bytes> lengths_;
  /// What the latest task with a peer added to the skeleton.
  std::optional<std::uint64_t> latest_remote_;
  Known<std::vector<CompiledSchedule::LaneCode>> known_lanes_;
  Known<std::vector<Bytes>> known_lengths_;
};

/// Walks the tasks of one lane, expanding repeats as it goes.
class LaneCursor {
 public:
  struct Position {
    std::uint32_t run = 0;
    std::uint32_t instruction = 0;
    std::int64_t iteration = 0;
  };

  LaneCursor(const CompiledSchedule& compiled, Lane lane);

  /// Gives the next task, and its number among all that the rank issues. False at the end.
  bool next(Task& task, std::uint64_t& number);

  Position position() const { return {run_, instruction_, iteration_}; }
  /// Whether the latest task was the lane's first in an iteration.
  bool began_iteration() const { return instruction_ == begin_ + 1; }
  /// How many iterations follow the present one, or 0 if they are not all alike.
  std::int64_t steady_iterations_left() const {
    return section_ != nullptr && section_->steady ? section_->times - 1 - iteration_ : 0;
  }
  /// Jumps over that many of those iterations.
  void skip(std::int64_t iterations);

 private:
  std::uint32_t gaps_before(std::uint32_t position) const;
  bool next_iteration();

  const CompiledSchedule* compiled_;
  const CompiledSchedule::LaneCode* code_;
  const CompiledSchedule::Section* section_ = nullptr;
  Lane lane_;
  /// The run that comes next, and the instructions of the present one.
  std::uint32_t run_ = 0;
  std::uint32_t begin_ = 0;
  std::uint32_t instruction_ = 0;
  std::uint32_t end_ = 0;
  std::int64_t iteration_ = 0;
  /// The number of the iteration's first task.
  std::uint64_t first_ = 0;
};

}  // namespace plait::sim
