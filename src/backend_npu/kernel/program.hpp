// A Schedule, serialised with the handles that it runs on. The host and the AICPU kernel interpret
// the same bytes. This folder is plain C++14 with no library, as the device's compiler requires.
#pragma once

#include <cstddef>
#include <cstdint>

namespace plait {
namespace program {

constexpr std::uint32_t magic = 0x54494c50;  // "PLIT"
constexpr std::uint32_t version = 1;

/// Followed by the threads, the channels and the instructions, with no gaps.
struct Header {
  std::uint32_t magic;
  std::uint32_t version;
  /// An HcommDataType and an HcommReduceOp.
  std::uint16_t type;
  std::uint16_t reduction;
  std::uint32_t threads;
  std::uint32_t channels;
  std::uint32_t instructions;
  std::uint64_t input_bytes;
  std::uint64_t output_bytes;
  std::uint64_t scratch_bytes;
  std::uint64_t scratch;
};

/// Notify 0 of every thread belongs to the interpreter, and instructions use the others.
struct ThreadEntry {
  std::uint64_t handle;
  std::uint64_t notifies;
};

struct ChannelEntry {
  std::uint64_t handle;
  std::uint64_t notifies;
  std::uint64_t remote_bytes;
  std::uint64_t remote;
};

enum class Code : std::uint8_t {
  copy,
  reduce,
  write,
  write_reduce,
  read,
  read_reduce,
  channel_record,
  channel_wait,
  thread_record,
  thread_wait,
};

/// The first three have the values of plait::Region. `remote` is the scratch at the other end of a
/// channel. A peer's output is symmetric memory, which a copy or a reduction reaches without one.
enum class Space : std::uint8_t { input, output, scratch, remote, peer_output };

struct Instruction {
  Code code;
  std::uint8_t thread;
  Space to_space;
  Space from_space;
  /// The channel, the thread that owns the notify, or the rank whose output it is.
  std::uint32_t other;
  std::uint64_t to;
  std::uint64_t from;
  /// Bytes, or the index of a notify.
  std::uint64_t amount;
};

inline bool reaches_peer_output(const Instruction& step) {
  return step.code <= Code::reduce &&
         (step.to_space == Space::peer_output || step.from_space == Space::peer_output);
}

static_assert(sizeof(Header) == 56 && sizeof(ThreadEntry) == 16 && sizeof(ChannelEntry) == 32 &&
                  sizeof(Instruction) == 32,
              "a change of layout takes a new version");

/// Points into bytes that someone else keeps.
struct View {
  const Header* header;
  const ThreadEntry* threads;
  const ChannelEntry* channels;
  const Instruction* instructions;
};

/// The size of an element that can be reduced, or 0.
inline std::uint64_t element_bytes(std::uint16_t type) {
  constexpr std::uint8_t sizes[] = {1, 2, 4, 2, 4, 8, 8, 1, 2, 4, 8, 2};
  return type < sizeof sizes ? sizes[type] : 0;
}

/// Returns null and sets `view` if every instruction stays within the program's threads, channels,
/// notifies and buffers. Otherwise says what is wrong. `bytes` is aligned to 8.
const char* decode(const void* bytes, std::size_t size, View& view);

/// What the host passes to the kernel for one call. When its meaning changes, so does the kernel's
/// name, and an older package then fails to load instead of failing a call.
struct Launch {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint64_t program;
  std::uint64_t program_bytes;
  std::uint64_t input;
  std::uint64_t output;
  /// The caller's stream, exported to the AICPU.
  std::uint64_t host_thread;
  std::uint32_t timeout;
  /// Whether the product's primitives need the communicator's dispatcher, as on A2 and A3.
  std::uint32_t has_dispatcher;
  char communicator[128];
  /// The HcclCommSymWindow in which the output lies, or 0, and the output's offset in it.
  std::uint64_t window;
  std::uint64_t window_offset;
};

}  // namespace program
}  // namespace plait
