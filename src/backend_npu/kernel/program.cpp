#include "program.hpp"

namespace plait {
namespace program {
namespace {

constexpr std::uint32_t most_threads = 256;
constexpr std::uint16_t last_reduction = 3;

bool wraps(std::uint64_t start, std::uint64_t bytes) { return start + bytes < start; }

bool fits(const View& view, const Instruction& step, Space space, std::uint64_t offset) {
  std::uint64_t room = 0;
  switch (space) {
    case Space::input: room = view.header->input_bytes; break;
    case Space::output:
    case Space::peer_output: room = view.header->output_bytes; break;
    case Space::scratch: room = view.header->scratch_bytes; break;
    case Space::remote: room = view.channels[step.other].remote_bytes; break;
  }
  return offset <= room && step.amount <= room - offset;
}

const char* check_transfer(const View& view, const Instruction& step) {
  const bool writes = step.code == Code::write || step.code == Code::write_reduce;
  const bool reads = step.code == Code::read || step.code == Code::read_reduce;
  if (writes != (step.to_space == Space::remote) || reads != (step.from_space == Space::remote)) {
    return "an operand is on the wrong side of its channel";
  }
  const int peer_outputs = (step.to_space == Space::peer_output ? 1 : 0) +
                           (step.from_space == Space::peer_output ? 1 : 0);
  if (peer_outputs > (writes || reads ? 0 : 1)) return "neither operand is this rank's";
  if (step.to_space == Space::input) return "a task writes to the input";
  if (step.amount == 0) return "a task moves no bytes";
  if (!fits(view, step, step.to_space, step.to) || !fits(view, step, step.from_space, step.from)) {
    return "an operand lies outside its buffer";
  }
  if (step.code == Code::copy || step.code == Code::write || step.code == Code::read)
    return nullptr;
  const std::uint64_t element = element_bytes(view.header->type);
  if (element == 0 || view.header->reduction > last_reduction) return "there is no such reduction";
  return (step.to | step.from | step.amount) % element == 0 ? nullptr
                                                            : "a reduction splits elements";
}

const char* check_instruction(const View& view, const Instruction& step) {
  if (step.code > Code::thread_wait) return "an instruction is unknown";
  if (step.thread >= view.header->threads) return "a task names a thread that is not there";
  if (step.code >= Code::thread_record) {
    if (step.other >= view.header->threads) return "a signal names a thread that is not there";
    if (step.code == Code::thread_wait && step.other != step.thread) {
      return "a thread waits for another's notify";
    }
    const bool exists = step.amount > 0 && step.amount < view.threads[step.other].notifies;
    return exists ? nullptr : "a signal is beyond its thread's notifies";
  }
  if (step.code >= Code::write && step.other >= view.header->channels) {
    return "a task names a channel that is not there";
  }
  if (step.code < Code::channel_record) return check_transfer(view, step);
  const bool exists = step.amount < view.channels[step.other].notifies;
  return exists ? nullptr : "a signal is beyond its channel's notifies";
}

}  // namespace

const char* decode(const void* bytes, std::size_t size, View& view) {
  if (bytes == nullptr || size < sizeof(Header)) return "the program is cut short";
  if (reinterpret_cast<std::uintptr_t>(bytes) % alignof(Header) != 0) {
    return "the program is not aligned";
  }
  const auto* header = static_cast<const Header*>(bytes);
  if (header->magic != magic) return "this is not a program";
  if (header->version != version) return "the program has another version";
  if (header->threads == 0 || header->threads > most_threads)
    return "the threads are too few or many";
  if (size != sizeof(Header) + header->threads * sizeof(ThreadEntry) +
                  header->channels * sizeof(ChannelEntry) +
                  header->instructions * sizeof(Instruction)) {
    return "the program's size disagrees with its header";
  }
  View found{header, reinterpret_cast<const ThreadEntry*>(header + 1), nullptr, nullptr};
  found.channels = reinterpret_cast<const ChannelEntry*>(found.threads + header->threads);
  found.instructions = reinterpret_cast<const Instruction*>(found.channels + header->channels);

  if (wraps(header->scratch, header->scratch_bytes)) return "the scratch wraps around memory";
  for (std::uint32_t at = 0; at < header->channels; ++at) {
    const ChannelEntry& channel = found.channels[at];
    if (wraps(channel.remote, channel.remote_bytes)) return "a peer's scratch wraps around memory";
  }
  for (std::uint32_t at = 0; at < header->instructions; ++at) {
    if (const char* fault = check_instruction(found, found.instructions[at])) return fault;
  }
  view = found;
  return nullptr;
}

}  // namespace program
}  // namespace plait
