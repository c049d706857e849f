// What the files of Ascend's profiler state, before anything is inferred. Times are those of each
// rank's own clock.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/types.hpp"

namespace plait::replay::profile {

/// The profiler's hash of a communicator's name. Some files have only its last three digits.
using GroupId = std::uint64_t;
inline constexpr GroupId short_ids = 1000;

/// For a communicator's name, or for its hash in decimal digits.
GroupId group_id(std::string_view name);

/// The step of a record whose file does not say.
inline constexpr int no_step = -1;

/// What a name such as "hcom_allGather__097_6_1@5862276114690318097" says.
struct CallName {
  GroupId group = 0;
  /// Counts a rank's calls in the group. It is -1 if the name has no counter.
  int counter = -1;
  Op op = Op::allreduce;
  /// Tells the two ends of a sendrecv apart.
  bool receives = false;
  /// The profiler of 2023 put no further index after the counter.
  bool is_old_style = false;
  std::optional<Engine> engine{};
};

/// Nothing for a name without an operator, and for a collective that is fused with compute.
std::optional<CallName> parse_call_name(std::string_view name);

/// The sums over one rank's transfers on one kind of link. Parallel links add up.
struct Transfers {
  double bytes = 0;
  Seconds time = 0;
  double largest = 0;
};

/// One rank's part in a call.
struct CallRecord {
  CallName name;
  int step = no_step;
  Seconds start = 0;
  Seconds duration = 0;
  /// In waits for signals. It is a lower bound: most large calls show none.
  Seconds signal_wait = 0;
  /// Over HCCS, PCIe and SIO, and over the network.
  Transfers sdma{};
  Transfers rdma{};
  /// Whether the file lists transfers at all, so that none means none.
  bool lists_transfers = false;
  /// With `count`, the call's arguments, which only traces and the profiler's database have.
  std::optional<DataType> type{};
  Count count = 0;

  Seconds end() const { return start + duration; }
  double bytes() const { return sdma.bytes + rdma.bytes; }
};

/// A time in which the NPU computed.
struct Kernel {
  Seconds start = 0;
  Seconds duration = 0;
  int step = no_step;

  Seconds end() const { return start + duration; }
};

/// A row of step_trace_time.csv.
struct StepTime {
  Seconds computing = 0;
  Seconds overlapped = 0;
  Seconds exposed = 0;
  Seconds free = 0;

  Seconds total() const { return computing + exposed + free; }
};

/// The transfers that `from` issued to or from `to`. If the two are equal, they are local copies.
struct LinkRecord {
  GroupId group = 0;
  int step = no_step;
  /// Nothing if the record sums all operators.
  std::optional<Op> op{};
  /// Positions in the group, unless `is_global`.
  int from = 0;
  int to = 0;
  bool is_global = false;
  bool is_rdma = false;
  double bytes = 0;
  /// 0 if it was not measured.
  Seconds time = 0;
};

struct RankRecords {
  std::vector<CallRecord> calls;
  std::vector<Kernel> kernels;
  std::vector<LinkRecord> links;
  std::map<int, StepTime> step_times;
  /// When the host began each step.
  std::map<Seconds, int> step_starts;
};

struct GroupRecord {
  /// As Megatron calls it: "tp", "dp_cp" and so on.
  std::string role;
  /// All members in order, if the framework stated them.
  std::vector<Rank> members;
  /// Members that a cluster analysis saw. It misses those that were not profiled.
  std::vector<Rank> seen;
  int size = 0;
};

/// Stands for the rank whose folder a file is in.
inline constexpr Rank own_rank = -1;

struct Records {
  std::map<Rank, RankRecords> ranks;
  std::map<GroupId, GroupRecord> groups;
  /// Groups whose file does not give their ids.
  std::vector<std::vector<Rank>> member_lists;
  /// Which rank `own_rank` is.
  std::optional<Rank> rank;
  /// 0 if it is not stated.
  int world_size = 0;
  /// As "Level1".
  std::string level;
  /// The variables that were set, among those that the profiler saves.
  std::map<std::string, std::string> variables;
  /// What was assumed in finding the files, a sentence each.
  std::vector<std::string> notes;
};

}  // namespace plait::replay::profile
