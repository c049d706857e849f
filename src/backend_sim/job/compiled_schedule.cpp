#include "backend_sim/job/compiled_schedule.hpp"

#include <functional>
#include <string_view>

#include "backend_sim/flat_map.hpp"

namespace plait::sim {
namespace {

template <class T>
std::uint64_t hash_bytes(const std::vector<T>& items) {
  static_assert(std::has_unique_object_representations_v<T>);
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)});
}

template <class Known, class T>
std::shared_ptr<const T> intern(Known& known, std::uint64_t hash, const T& value) {
  for (auto [entry, end] = known.equal_range(hash); entry != end; ++entry) {
    if (*entry->second == value) return entry->second;
  }
  return known.emplace(hash, std::make_shared<const T>(value))->second;
}

bool is_empty_at(const Motion& motion, std::int64_t iteration) {
  return motion.to.at(iteration).length == 0;
}

}  // namespace

bool changes_length(const Operand& operand) {
  return operand.moves() && !operand.blocks.all_equal();
}

Compiler::Compiler(int ranks, bool keep_operands)
    : keep_operands_(keep_operands), ports_(ranks, no_peer) {}

Program Compiler::operator()(const Schedule& schedule) {
  lanes_.resize(schedule.lanes());
  for (Program::LaneCode& lane : lanes_) {
    lane.steps.clear();
    lane.runs.clear();
  }
  lengths_.clear();
  Program program{.deterministic = schedule.deterministic};
  for (const Passage& passage : schedule.passages) add_passage(program, passage);
  for (const Rank peer : program.peers) ports_[peer] = no_peer;

  std::uint64_t hash = 0;
  for (const Program::LaneCode& lane : lanes_) {
    hash = mix(mix(hash, hash_bytes(lane.steps)), hash_bytes(lane.runs));
  }
  program.lanes = intern(known_lanes_, hash, lanes_);
  const std::uint64_t lengths_hash = hash_bytes(lengths_);
  program.lengths = intern(known_lengths_, lengths_hash, lengths_);
  program.hash = mix(hash, lengths_hash);
  program.sections.shrink_to_fit();
  program.motions.shrink_to_fit();
  return program;
}

bool Compiler::keeps(const Motion& motion) const {
  if (motion.peer.moves()) return true;
  return keep_operands_ ? motion.to.moves() || motion.from.moves() : changes_length(motion.to);
}

void Compiler::add_passage(Program& program, const Passage& passage) {
  program.sections.push_back({.times = passage.times, .first = program.tasks});
  Program::Section& section = program.sections.back();
  std::uint64_t skipped = 0;
  for (std::size_t position = 0; position < passage.body.size(); ++position) {
    const Task& task = passage.body[position];
    const Motion* motion = passage.motions.empty() ? nullptr : &passage.motions[position];
    const bool varies = motion != nullptr && moves_data(task.verb) && changes_length(motion->to);
    if (task.is_empty() && !varies) continue;
    if (varies) {
      std::uint64_t empty = 0;
      for (std::int64_t i = 0; i < passage.times; ++i) empty += is_empty_at(*motion, i) ? 1 : 0;
      const auto index = static_cast<std::uint32_t>(program.motions.size());
      if (empty > 0) section.gaps.push_back({section.size, index});
      skipped += empty;
    }
    add_step(program, task, motion != nullptr && keeps(*motion) ? motion : nullptr);
  }
  section.motions_end = static_cast<std::uint32_t>(program.motions.size());
  program.tasks += section.size * passage.times - skipped;
}

void Compiler::add_step(Program& program, const Task& task, const Motion* motion) {
  Program::Step step{task.verb, task.target, task.signal, motion != nullptr};
  step.position = program.sections.back().size++;
  if (task.peer != no_peer && (motion == nullptr || !motion->peer.moves())) {
    if (ports_[task.peer] == no_peer) {
      ports_[task.peer] = static_cast<std::int32_t>(program.peers.size());
      program.peers.push_back(task.peer);
    }
    step.port = ports_[task.peer];
  }
  if (motion != nullptr) {
    step.detail = static_cast<std::uint32_t>(program.motions.size());
    program.motions.push_back(*motion);
    program.sections.back().steady = false;
  } else if (moves_data(task.verb)) {
    step.detail = static_cast<std::uint32_t>(lengths_.size());
    lengths_.push_back(task.to.length);
    if (keep_operands_) program.operands.emplace_back(task.to, task.from);
  }

  auto& [steps, runs] = lanes_[static_cast<int>(task.lane)];
  steps.push_back(step);
  const auto section = static_cast<std::uint32_t>(program.sections.size() - 1);
  if (runs.empty() || runs.back().section != section) runs.push_back({section});
  runs.back().end = static_cast<std::uint32_t>(steps.size());
}

Cursor::Cursor(const Program& program, Lane lane)
    : program_(&program), code_(&(*program.lanes)[static_cast<int>(lane)]), lane_(lane) {}

bool Cursor::next(Task& task, std::uint64_t& number) {
  while (step_ < end_ || next_iteration()) {
    const Program::Step& step = code_->steps[step_++];
    task = {step.verb, lane_, step.target, step.signal};
    if (step.port != no_peer) task.peer = program_->peers[step.port];
    if (step.moves) {
      const Motion& motion = program_->motions[step.detail];
      if (motion.peer.moves()) task.peer = motion.peer.at(iteration_);
      if (moves_data(step.verb)) {
        task.to = motion.to.at(iteration_);
        task.from = motion.from.at(iteration_);
        if (task.to.length == 0) continue;
        task.from.length = task.to.length;
      }
    } else if (moves_data(step.verb)) {
      task.to.length = task.from.length = (*program_->lengths)[step.detail];
      if (!program_->operands.empty())
        std::tie(task.to, task.from) = program_->operands[step.detail];
    }
    number = first_ + step.position - gaps_before(step.position);
    return true;
  }
  return false;
}

void Cursor::skip(std::int64_t iterations) {
  if (iterations == 0) return;
  iteration_ += iterations;
  first_ += iterations * section_->size;
}

std::uint32_t Cursor::gaps_before(std::uint32_t position) const {
  std::uint32_t count = 0;
  for (const Program::Gap& gap : section_->gaps) {
    if (gap.position >= position) break;
    if (is_empty_at(program_->motions[gap.motion], iteration_)) ++count;
  }
  return count;
}

bool Cursor::next_iteration() {
  if (section_ != nullptr && iteration_ + 1 < section_->times) {
    first_ += section_->size - gaps_before(section_->size);
    ++iteration_;
  } else if (run_ < code_->runs.size()) {
    const Program::Run& run = code_->runs[run_++];
    section_ = &program_->sections[run.section];
    first_ = section_->first;
    iteration_ = 0;
    begin_ = end_;
    end_ = run.end;
  } else {
    return false;
  }
  step_ = begin_;
  return true;
}

}  // namespace plait::sim
