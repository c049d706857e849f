#include "backend_npu/npu_fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "core/base/arithmetic.hpp"
#include "core/fabric/call.hpp"
#include "plait/error.hpp"

namespace plait::npu {
namespace {

using program::Code;
using program::Space;

static_assert(static_cast<int>(Code::read_reduce) == static_cast<int>(Verb::read_reduce) &&
              static_cast<int>(Space::scratch) == static_cast<int>(Region::scratch));

template <class Record>
void append(std::vector<std::byte>& bytes, std::span<const Record> records) {
  const auto raw = std::as_bytes(records);
  bytes.insert(bytes.end(), raw.begin(), raw.end());
}

}  // namespace

Program::Program(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {
  if (const char* fault = program::decode(bytes_.data(), bytes_.size(), view_)) {
    throw RuleViolation(fmt::format("{}: check the algorithm with `plait verify`", fault));
  }
}

std::uint32_t NpuFabric::channel_to(Rank peer) {
  if (peer < 0 || peer >= size() || peer == rank_) {
    throw RuleViolation(fmt::format("rank {} has no channel to rank {}", rank_, peer));
  }
  if (channels_[peer] == no_channel) {
    channels_[peer] = peers_.size();
    peers_.push_back(peer);
  }
  return channels_[peer];
}

std::uint32_t NpuFabric::notify_of(Lane lane, Signal signal) {
  auto& numbers = notifies_[static_cast<std::size_t>(lane)];
  return numbers.try_emplace(signal, numbers.size() + 1).first->second;
}

void NpuFabric::enqueue(const Task& task) {
  const auto lanes = static_cast<std::size_t>(std::max(task.lane, task.target)) + 1;
  notifies_.resize(std::max(notifies_.size(), lanes));

  program::Instruction step{.thread = static_cast<std::uint8_t>(task.lane)};
  if (task.peer != no_peer) step.other = channel_to(task.peer);
  if (moves_data(task.verb)) return enqueue_transfer(task, step);
  if (task.peer != no_peer) {
    step.code = task.verb == Verb::signal ? Code::channel_record : Code::channel_wait;
    step.amount = static_cast<std::uint64_t>(task.signal);
  } else {
    step.code = task.verb == Verb::signal ? Code::thread_record : Code::thread_wait;
    step.other = static_cast<std::uint32_t>(task.target);
    step.amount = notify_of(task.target, task.signal);
  }
  instructions_.push_back(step);
}

void NpuFabric::enqueue_transfer(const Task& task, program::Instruction step) {
  const bool writes = writes_remote(task.verb);
  const bool reads = reads_remote(task.verb);
  const Region remote = writes ? task.to.region : (reads ? task.from.region : Region::scratch);
  const bool is_symmetric = remote == Region::output && link(task.peer).symmetric;
  if (task.to.length != task.from.length || (remote != Region::scratch && !is_symmetric)) {
    throw RuleViolation(fmt::format("rank {} cannot {}", rank_, describe(task)));
  }
  step.code = static_cast<Code>(task.verb);
  step.to_space = writes ? Space::remote : static_cast<Space>(task.to.region);
  step.from_space = reads ? Space::remote : static_cast<Space>(task.from.region);
  if (is_symmetric) {
    step.code = reduces(task.verb) ? Code::reduce : Code::copy;
    step.other = task.peer;
    (writes ? step.to_space : step.from_space) = Space::peer_output;
  }
  const Bytes most = traits_of(team_.engine()).longest_task;
  for (Bytes done = 0; done < task.to.length; done += most) {
    step.to = task.to.offset + done;
    step.from = task.from.offset + done;
    step.amount = std::min(most, task.to.length - done);
    instructions_.push_back(step);
  }
}

Program NpuFabric::finish(const Call& call, Resources& resources) const {
  std::vector<std::uint32_t> notifies;
  notifies.reserve(notifies_.size());
  for (const auto& numbers : notifies_) notifies.push_back(numbers.size() + 1);
  const std::vector<program::ThreadEntry> threads = resources.threads(notifies);
  const std::vector<program::ChannelEntry> channels = resources.channels(peers_);

  for (const program::Instruction& step : instructions_) {
    const bool is_signal = step.code == Code::channel_record || step.code == Code::channel_wait;
    if (!is_signal || step.amount < channels[step.other].notifies) continue;
    throw Unsupported(fmt::format(
        "the algorithm uses signal {} of the channel from rank {} to rank {}, which has only {}",
        step.amount, rank_, peers_[step.other], channels[step.other].notifies));
  }

  const BufferSizes sizes = buffer_sizes(call, rank_);
  const program::Header header{
      .magic = program::magic,
      .version = program::version,
      .type = static_cast<std::uint16_t>(call.type),
      .reduction = static_cast<std::uint16_t>(call.reduction),
      .threads = static_cast<std::uint32_t>(threads.size()),
      .channels = static_cast<std::uint32_t>(channels.size()),
      .instructions = static_cast<std::uint32_t>(instructions_.size()),
      .input_bytes = sizes.input,
      .output_bytes = sizes.output,
      .scratch_bytes = resources.scratch_bytes(),
      .scratch = resources.scratch(),
  };
  std::vector<std::byte> bytes;
  append<program::Header>(bytes, {&header, 1});
  append<program::ThreadEntry>(bytes, threads);
  append<program::ChannelEntry>(bytes, channels);
  append<program::Instruction>(bytes, instructions_);
  return Program(std::move(bytes));
}

}  // namespace plait::npu
