// One step of a profiled job: who called what, how long it took, and what waited for what.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "replay/profile/files/records.hpp"
#include "replay/step.hpp"

namespace plait::replay::profile {

/// A communicator, or the ranks of one that exchange messages.
struct Group {
  GroupId id = 0;
  std::vector<Rank> members;
  /// As "tensor", or the framework's word for it, or "group_097" after its id.
  std::string name{};
  Parallelism kind = Parallelism::other;

  int size() const { return static_cast<int>(members.size()); }
};

/// A profiled rank's part in a call.
struct Part {
  Rank rank = 0;
  CallRecord record;
  /// How long it waited for the last profiled rank to arrive.
  Seconds wait = 0;
  /// The index of the event that issues it, in the rank's timeline.
  std::size_t issue = 0;
};

/// How a call's size is known.
enum class SizeBasis : std::uint8_t {
  unknown,
  /// From another call, or from transfers that do not determine it to the byte.
  estimated,
  transfers,
  stated,
};

struct MeasuredCall {
  /// An index into the profile's groups.
  int group = 0;
  /// In the order of their ranks. Members that were not profiled have none.
  std::vector<Part> parts;
  Collective collective{};
  /// The whole buffer, as hccl_test counts it, or the sum of the messages.
  Bytes bytes = 0;
  SizeBasis basis = SizeBasis::unknown;
  /// From the arrival of the last member until all have finished.
  Seconds own = 0;
  /// How long all profiled members waited for one that was not profiled.
  Seconds absent_wait = 0;

  const CallName& name() const { return parts.front().record.name; }
  Op op() const { return name().op; }
};

/// A point in a rank's program, and the work that leads up to it from the point before.
struct Event {
  enum class Kind : std::uint8_t {
    issue,  ///< The rank starts its part in `call`, and goes on.
    wait,   ///< The rank goes on only when `call` has finished.
    end,
  };

  Kind kind = Kind::end;
  Seconds compute = 0;
  /// The NPU ran nothing, mostly because its host had not yet launched the next kernel.
  Seconds idle = 0;
  int call = -1;

  Seconds work() const { return compute + idle; }
};

struct Timeline {
  /// How long after the first rank this one began the step.
  Seconds begin = 0;
  /// The last is the only one of kind `end`.
  std::vector<Event> events;
  /// Without the kernels, each event's work is split in the proportions of the whole step.
  bool has_kernels = false;
  /// How long they ran, if a file says.
  std::optional<Seconds> computing{};
  /// The part of that which ran beside calls that the events, for lack of kernels, show as
  /// blocking.
  Seconds unplaced_overlap = 0;
};

/// The sums over the transfers that one rank issued to or from another, in the calls of one
/// operator on one communicator.
struct LinkUse {
  GroupId group = 0;
  /// As `matrix_operator` gives it, or nothing for all operators together.
  std::optional<Op> op;
  Rank from = 0;
  Rank to = 0;
  bool is_rdma = false;
  double bytes = 0;
  Seconds time = 0;
};

/// The operator under which the profiler's matrix files this one.
Op matrix_operator(Op op);

struct Profile {
  std::string path;
  /// The profiler's number, or `no_step`.
  int step = no_step;
  /// Of the job, profiled or not.
  int ranks = 0;
  /// The step of the rank that took longest.
  Seconds measured = 0;
  std::vector<Group> groups;
  /// Each stands after those that it waits for. Calls of a single rank count as its compute.
  std::vector<MeasuredCall> calls;
  /// Of the profiled ranks.
  std::map<Rank, Timeline> timelines;
  std::vector<LinkUse> links;
  std::map<std::string, std::string> variables;
  /// What was inferred, and what may mislead, a sentence each.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;

  const Group& group_of(const MeasuredCall& call) const { return groups[call.group]; }
  /// Whether all members of the call were profiled.
  bool is_whole(const MeasuredCall& call) const {
    return call.parts.size() == group_of(call).members.size();
  }
  /// Whether every profiled member waited for the call as soon as it had issued it.
  bool is_blocking(int call) const;
  /// Empty if it was not set, or was not saved.
  std::string variable(const std::string& name) const;
};

/// Visits every call and every event, each after all that it waits for. A call follows the events
/// that issue it.
void walk(const Profile& profile, const std::function<void(Rank, std::size_t event)>& on_event,
          const std::function<void(int call)>& on_call);

struct ProfileOptions {
  /// By default, the last of the steps with the most calls.
  std::optional<int> step{};
  /// Of the cluster on which it ran, or 0. They help to place members that were not profiled.
  int cluster_ranks = 0;
  int ranks_per_server = 8;
  /// What a link within a server achieves, roughly.
  BytesPerSecond link_bandwidth = 20e9;
};

/// Throws InputError if the records lack what is needed, and names the setting that gives it.
Profile profile_of(Records records, const std::string& path, const ProfileOptions& options);

/// As "rank 3" or "ranks 0-3,8".
std::string describe_ranks(const std::vector<Rank>& ranks);

/// The middle value, or the lower of the two. There must be one.
double lower_median(std::vector<double> values);

}  // namespace plait::replay::profile
