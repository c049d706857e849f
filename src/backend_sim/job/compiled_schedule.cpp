#include "backend_sim/job/compiled_schedule.hpp"

#include <functional>
#include <string_view>
#include <utility>

#include "core/base/hash.hpp"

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

ScheduleCompiler::ScheduleCompiler(int ranks, bool keep_operands)
    : keep_operands_(keep_operands), ports_(ranks, no_peer) {}

CompiledSchedule ScheduleCompiler::operator()(const Schedule& schedule) {
  lanes_.resize(schedule.lanes());
  for (CompiledSchedule::LaneCode& lane : lanes_) {
    lane.instructions.clear();
    lane.runs.clear();
  }
  lengths_.clear();
  latest_remote_.reset();
  CompiledSchedule compiled{.deterministic = schedule.deterministic};
  for (const Passage& passage : schedule.passages) add_passage(compiled, passage);
  for (const Rank peer : compiled.peers) ports_[peer] = no_peer;

  std::uint64_t hash = 0;
  for (const CompiledSchedule::LaneCode& lane : lanes_) {
    hash = mix(mix(hash, hash_bytes(lane.instructions)), hash_bytes(lane.runs));
  }
  compiled.lanes = intern(known_lanes_, hash, lanes_);
  const std::uint64_t lengths_hash = hash_bytes(lengths_);
  compiled.lengths = intern(known_lengths_, lengths_hash, lengths_);
  compiled.hash = mix(hash, lengths_hash);
  compiled.sections.shrink_to_fit();
  compiled.motions.shrink_to_fit();
  return compiled;
}

bool ScheduleCompiler::keeps(const Motion& motion) const {
  if (motion.peer.moves()) return true;
  return keep_operands_ ? motion.to.moves() || motion.from.moves() : changes_length(motion.to);
}

void ScheduleCompiler::add_passage(CompiledSchedule& compiled, const Passage& passage) {
  compiled.sections.push_back({.times = passage.times, .first = compiled.tasks});
  CompiledSchedule::Section& section = compiled.sections.back();
  std::uint64_t skipped = 0;
  for (std::size_t position = 0; position < passage.body.size(); ++position) {
    const Task& task = passage.body[position];
    const Motion* motion = passage.motions.empty() ? nullptr : &passage.motions[position];
    const bool varies = motion != nullptr && moves_data(task.verb) && changes_length(motion->to);
    if (task.is_empty() && !varies) continue;
    if (varies) {
      std::uint64_t empty = 0;
      for (std::int64_t i = 0; i < passage.times; ++i) empty += is_empty_at(*motion, i) ? 1 : 0;
      const auto index = static_cast<std::uint32_t>(compiled.motions.size());
      if (empty > 0) section.gaps.push_back({section.size, index});
      skipped += empty;
    }
    add_instruction(compiled, task, motion != nullptr && keeps(*motion) ? motion : nullptr);
  }
  section.motions_end = static_cast<std::uint32_t>(compiled.motions.size());
  compiled.tasks += section.size * passage.times - skipped;
}

void ScheduleCompiler::add_instruction(CompiledSchedule& compiled, const Task& task,
                                       const Motion* motion) {
  CompiledSchedule::Instruction instruction{task.verb, task.target, task.signal, motion != nullptr};
  instruction.touches_user_memory = task.touches_user_memory() ? 1 : 0;
  instruction.position = compiled.sections.back().size++;
  if (task.peer != no_peer && (motion == nullptr || !motion->peer.moves())) {
    if (ports_[task.peer] == no_peer) {
      ports_[task.peer] = static_cast<std::int32_t>(compiled.peers.size());
      compiled.peers.push_back(task.peer);
    }
    instruction.port = ports_[task.peer];
  }
  if (task.peer != no_peer) {
    const auto bits = [](auto field) { return static_cast<std::uint64_t>(field); };
    const std::uint64_t what =
        bits(instruction.port) << 16U | bits(task.signal) << 8U | bits(task.verb);
    // A message may be cut into more transfers on one rank than on another.
    if (std::exchange(latest_remote_, what) != what || !moves_data(task.verb)) {
      compiled.skeleton = mix(compiled.skeleton + compiled.sections.back().times, what);
    }
  }
  if (motion != nullptr) {
    instruction.detail = static_cast<std::uint32_t>(compiled.motions.size());
    compiled.motions.push_back(*motion);
    compiled.sections.back().steady = false;
  } else if (moves_data(task.verb)) {
    instruction.detail = static_cast<std::uint32_t>(lengths_.size());
    lengths_.push_back(task.to.length);
    if (keep_operands_) compiled.operands.emplace_back(task.to, task.from);
  }

  auto& [instructions, runs] = lanes_[static_cast<int>(task.lane)];
  instructions.push_back(instruction);
  const auto section = static_cast<std::uint32_t>(compiled.sections.size() - 1);
  if (runs.empty() || runs.back().section != section) runs.push_back({section});
  runs.back().end = static_cast<std::uint32_t>(instructions.size());
}

LaneCursor::LaneCursor(const CompiledSchedule& compiled, Lane lane)
    : compiled_(&compiled), code_(&(*compiled.lanes)[static_cast<int>(lane)]), lane_(lane) {}

bool LaneCursor::next(Task& task, std::uint64_t& number) {
  while (instruction_ < end_ || next_iteration()) {
    const CompiledSchedule::Instruction& instruction = code_->instructions[instruction_++];
    task = {instruction.verb, lane_, instruction.target, instruction.signal};
    if (instruction.port != no_peer) task.peer = compiled_->peers[instruction.port];
    if (instruction.moves) {
      const Motion& motion = compiled_->motions[instruction.detail];
      if (motion.peer.moves()) task.peer = motion.peer.at(iteration_);
      if (moves_data(instruction.verb)) {
        task.to = motion.to.at(iteration_);
        task.from = motion.from.at(iteration_);
        if (task.to.length == 0) continue;
        task.from.length = task.to.length;
      }
    } else if (moves_data(instruction.verb)) {
      task.to.length = task.from.length = (*compiled_->lengths)[instruction.detail];
      if (instruction.touches_user_memory == 0) task.to.region = task.from.region = Region::scratch;
      if (!compiled_->operands.empty())
        std::tie(task.to, task.from) = compiled_->operands[instruction.detail];
    }
    number = first_ + instruction.position - gaps_before(instruction.position);
    return true;
  }
  return false;
}

void LaneCursor::skip(std::int64_t iterations) {
  if (iterations == 0) return;
  iteration_ += iterations;
  first_ += iterations * section_->size;
}

std::uint32_t LaneCursor::gaps_before(std::uint32_t position) const {
  std::uint32_t count = 0;
  for (const CompiledSchedule::Gap& gap : section_->gaps) {
    if (gap.position >= position) break;
    if (is_empty_at(compiled_->motions[gap.motion], iteration_)) ++count;
  }
  return count;
}

bool LaneCursor::next_iteration() {
  if (section_ != nullptr && iteration_ + 1 < section_->times) {
    first_ += section_->size - gaps_before(section_->size);
    ++iteration_;
  } else if (run_ < code_->runs.size()) {
    const CompiledSchedule::Run& run = code_->runs[run_++];
    section_ = &compiled_->sections[run.section];
    first_ = section_->first;
    iteration_ = 0;
    begin_ = end_;
    end_ = run.end;
  } else {
    return false;
  }
  instruction_ = begin_;
  return true;
}

}  // namespace plait::sim
