// A rank's schedule in the form that the simulator runs: sorted by lane, and with all that ranks
// have in common kept once.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "core/fabric/schedule.hpp"

namespace plait::sim {

struct Program {
  /// A task without its peer and operands.
  struct Step {
    Verb verb = Verb::copy;
    Lane target = Lane::main;
    Signal signal{};
    /// Its peer or operands change with the iteration.
    bool moves = false;
    /// Where `peers` has its peer, or no_peer.
    std::int32_t port = no_peer;
    /// Its place in its passage.
    std::uint32_t position = 0;
    /// Where `motions` has it if it moves, and otherwise `lengths` and `operands`.
    std::uint32_t detail = 0;

    bool operator==(const Step&) const = default;
  };

  /// The steps that a lane has in one passage.
  struct Run {
    std::uint32_t section = 0;
    std::uint32_t end = 0;

    bool operator==(const Run&) const = default;
  };

  struct LaneCode {
    std::vector<Step> steps;
    std::vector<Run> runs;

    bool operator==(const LaneCode&) const = default;
  };

  /// A task of a repeat that is empty in some iterations, and is then not issued.
  struct Gap {
    std::uint32_t position = 0;
    std::uint32_t motion = 0;
  };

  /// What is left of a passage.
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
  /// To and from. Empty where only time is simulated.
  std::vector<std::pair<Slice, Slice>> operands;
  /// How many are issued.
  std::uint64_t tasks = 0;
  /// Of `lanes` and `lengths`.
  std::uint64_t hash = 0;
  bool deterministic = true;
};

/// Whether the operand's length depends on the iteration.
bool changes_length(const Operand& operand);

/// Makes the programs of one team, and shares their equal parts.
class Compiler {
 public:
  Compiler(int ranks, bool keep_operands);

  Program operator()(const Schedule& schedule);

 private:
  template <class T>
  using Known = std::unordered_multimap<std::uint64_t, std::shared_ptr<const T>>;

  void add_passage(Program& program, const Passage& passage);
  void add_step(Program& program, const Task& task, const Motion* motion);
  bool keeps(const Motion& motion) const;

  bool keep_operands_;
  /// For each rank, its port in the program being made.
  std::vector<std::int32_t> ports_;
  std::vector<Program::LaneCode> lanes_;
  std::vector<Bytes> lengths_;
  Known<std::vector<Program::LaneCode>> known_lanes_;
  Known<std::vector<Bytes>> known_lengths_;
};

/// Walks the tasks of one lane, expanding repeats as it goes.
class Cursor {
 public:
  struct Position {
    std::uint32_t run = 0;
    std::uint32_t step = 0;
    std::int64_t iteration = 0;
  };

  Cursor(const Program& program, Lane lane);

  /// Gives the next task, and its number among all that the rank issues. False at the end.
  bool next(Task& task, std::uint64_t& number);

  Position position() const { return {run_, step_, iteration_}; }
  /// Whether the latest task was the lane's first in an iteration.
  bool began_iteration() const { return step_ == begin_ + 1; }
  /// After the present one, if they are all like it.
  std::int64_t steady_iterations_left() const {
    return section_ != nullptr && section_->steady ? section_->times - 1 - iteration_ : 0;
  }
  /// Passes over some of those.
  void skip(std::int64_t iterations);

 private:
  std::uint32_t gaps_before(std::uint32_t position) const;
  bool next_iteration();

  const Program* program_;
  const Program::LaneCode* code_;
  const Program::Section* section_ = nullptr;
  Lane lane_;
  /// The run that comes next, and the steps of the present one.
  std::uint32_t run_ = 0;
  std::uint32_t begin_ = 0;
  std::uint32_t step_ = 0;
  std::uint32_t end_ = 0;
  std::int64_t iteration_ = 0;
  /// The number of the iteration's first task.
  std::uint64_t first_ = 0;
};

}  // namespace plait::sim
