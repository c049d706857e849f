// A rank's end of a communicator, and what it has lent to operators.
#pragma once

#include <hccl/hccl.h>
#include <hccl/hccl_rank_graph.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "virtual_cann/hcomm/settings.hpp"
#include "virtual_cann/runtime/stream.hpp"

namespace plait::cann {

struct Comm;
struct Dispatcher;

/// Who issues a thread's or a channel's tasks.
enum class Side { host, aicpu };

/// The vendor's "thread": a queue with notifies of its own.
struct CommThread {
  Comm* comm = nullptr;
  Side side = Side::host;
  QueueId queue{};
  std::uint64_t first_notify = 0;
  std::uint32_t notifies = 0;
  /// The program's stream, if the thread wraps one.
  std::shared_ptr<Stream> stream{};
  /// Set if this is an exported thread: a handle through which this side may record notifies of
  /// `original`, which belongs to the other side.
  const CommThread* original = nullptr;
  ThreadHandle exported = 0;
  /// Its queue as a stream, once HcclThreadResGetInfo has been asked for that.
  std::shared_ptr<Stream> own_stream{};
  /// Where its tasks run in a graph that is launched on another thread, if it wraps a stream.
  std::optional<QueueId> queue_in_graphs{};

  /// Whether HcclThreadAcquire has made it.
  bool is_acquired() const { return !stream && original == nullptr; }
};

struct CommChannel {
  Comm* comm = nullptr;
  Side side = Side::host;
  Rank peer = 0;
  Link link{};
  std::uint32_t notifies = 0;
  ChannelEnd end{};
  /// The address that HcclChannelGetHcclBuffer gives for the peer's buffer. It is unique to this
  /// channel, and cannot be dereferenced.
  std::uintptr_t remote_base = 0;
};

/// One mapping of every rank, which all have registered together.
struct SymmetricWindow {
  std::weak_ptr<Comm> comm{};
  /// Its place in the communicator's order of registrations.
  std::uint32_t number = 0;
  /// This rank's part.
  std::uintptr_t start = 0;
  Bytes size = 0;
  /// Every rank's part in the simulator.
  std::vector<Address> parts{};
  /// The first of the addresses that stand for those parts in a kernel.
  std::uintptr_t remote_base = 0;
};

struct EngineContext {
  void* start = nullptr;
  Bytes size = 0;
  /// Empty if it is on the device.
  std::vector<std::max_align_t> on_host{};
};

struct Comm {
  CommId id{};
  Device* device = nullptr;
  std::string name;
  Rank rank = 0;
  int size = 0;
  Settings settings{};
  bool is_sub = false;
  void* buffer = nullptr;
  /// Whether all members are known to have joined.
  bool complete = false;
  bool destroyed = false;
  bool suspended = false;
  /// Set while HcclChannelAcquire blocks.
  bool connecting = false;

  /// Null on a chip that has no dispatchers.
  std::shared_ptr<Dispatcher> dispatcher{};
  /// The peers to which the vendor's operators have opened channels that other operators share.
  std::set<Rank> vendor_peers{};
  std::vector<MemberPlace> places{};
  std::vector<std::shared_ptr<CommThread>> threads{};
  std::map<std::pair<Side, Rank>, std::shared_ptr<CommChannel>> channels{};
  std::map<std::pair<std::string, CommEngine>, EngineContext> contexts{};
  std::vector<std::shared_ptr<SymmetricWindow>> windows{};
  std::uint32_t registrations = 0;
  /// The arrays that queries of the rank graph have returned. All but the last are overwritten, so
  /// that a program which keeps one too long fails.
  std::deque<std::vector<std::uint32_t>> answers{};
};

/// Everything that libhcomm.so keeps for a process.
struct Communication {
  Handles<Comm> comms{"communicator"};
  Handles<CommThread> threads{"thread"};
  Handles<CommChannel> channels{"channel"};
  Handles<SymmetricWindow> windows{"window"};
  /// Those of destroyed communicators too, since a thread may still point at one.
  Handles<Dispatcher> dispatchers{"dispatcher"};
  /// By whether two NPUs share a super-pod, and by their ids if they share a server.
  std::map<std::tuple<bool, int, int>, LinkKind> link_kinds{};
  /// From HcclSetConfig.
  int deterministic = 0;
  int root_infos = 0;
  Bytes remote_addresses_used = 0;
  Bytes window_addresses_used = 0;
};
Communication& communication(Runtime& runtime);

std::shared_ptr<Comm> comm_of(Runtime& runtime, HcclComm handle);
/// On the calling thread's device.
std::shared_ptr<Comm> comm_named(Runtime& runtime, const char* name);
/// Blocks until all members have joined, unless that is known.
void await_members(Runtime& runtime, Comm& comm);
const std::vector<MemberPlace>& places_of(Runtime& runtime, Comm& comm);
/// Whether the communicator has failed. If so, it logs the reason as an error of `function`.
bool has_failed(Runtime& runtime, const Comm& comm, const char* function);
/// The first thread that HcclThreadAcquire has made for that side, or null. Where threads are
/// pooled, every operator gets this one, the vendor's included.
const CommThread* first_pooled_thread(const Comm& comm, Side side);
/// Refuses an engine that is not simulated.
Side side_of(const Runtime& runtime, CommEngine engine);
/// The protocol under which the rank graph lists a link.
CommProtocol protocol_of(LinkKind kind);

/// Runs the action now, or at the end of the calling thread's group.
void now_or_at_group_end(Runtime& runtime, std::function<void(Runtime&)> action);

inline HcclResult enter_hccl(const char* function, const std::function<void(Runtime&)>& body) {
  return static_cast<HcclResult>(enter(function, body));
}

}  // namespace plait::cann
