// The Chrome trace. Most of its events are the host's, and are dropped as they are read. Events are
// known by their own fields, since the names of their processes may come last.
#include <algorithm>
#include <array>
#include <tuple>

#include "plait/error.hpp"
#include "replay/profile/files/fields.hpp"
#include "replay/profile/files/json_stream.hpp"
#include "replay/profile/files/readers.hpp"

namespace plait::replay::profile {
namespace {

struct TraceEvent {
  std::string name;
  std::string phase;
  /// It is parsed only for the events that are kept.
  std::string start_text;
  double start = 0;
  double duration = 0;
  double process = 0;
  double thread = 0;
  bool has_category = false;

  // Its arguments.
  std::string thread_name;
  std::string task_type;
  std::string data_type;
  std::string link_type;
  bool has_algorithm = false;
  double count = 0;
  double group_size = 0;
  double bytes = 0;
  std::optional<Rank> from;
  std::optional<Rank> to;
};

bool is_compute_task(std::string_view type) {
  constexpr std::array cores{"AI_CORE", "AI_VECTOR_CORE", "AI_CPU",  "AICORE",
                             "AIVEC",   "AICPU",          "MIX_AIC", "MIX_AIV"};
  return std::ranges::any_of(cores, [&](const char* core) { return type.ends_with(core); });
}

class TraceReader : public JsonVisitor {
 public:
  void on_value(JsonPath path, const JsonScalar& value) override {
    const std::size_t depth = event_depth(path);
    if (path.size() == depth + 1) take_field(path.back(), value);
    if (path.size() == depth + 2 && path[depth] == "args") take_argument(path.back(), value);
  }

  void on_end(JsonPath path) override {
    if (path.size() != event_depth(path)) return;
    if (event_.phase == "X") add_span();
    if (event_.phase == "M" && event_.name == "thread_name") name_thread();
    event_ = {};
  }

  Records finish() && {
    if (rank_.kernels.empty()) rank_.kernels = std::move(tasks_);
    if (rank_.kernels.empty() && rank_.calls.empty()) {
      throw InputError(
          "it has no kernel or collective of an NPU; if it is an Ascend trace, profile again with "
          "ProfilerActivity.NPU among the activities");
    }
    for (const auto& [key, sums] : transfers_) {
      // A group's tasks are on the threads that follow the thread of its calls.
      const auto after = group_of_thread_.upper_bound(std::get<Thread>(key));
      if (after == group_of_thread_.begin()) continue;
      rank_.links.push_back(sums);
      rank_.links.back().group = std::prev(after)->second;
    }
    records_.ranks[own_rank] = std::move(rank_);
    return std::move(records_);
  }

 private:
  /// A process, and a thread of it.
  using Thread = std::pair<double, double>;

  /// The events are a bare list, or the list under "traceEvents".
  static std::size_t event_depth(JsonPath path) {
    return !path.empty() && !path[0].empty() ? 2 : 1;
  }

  void take_field(std::string_view key, const JsonScalar& value) {
    if (key == "name") event_.name = value.text;
    if (key == "ph") event_.phase = value.text;
    if (key == "cat") event_.has_category = true;
    if (key == "pid") event_.process = value.literal;
    if (key == "tid") event_.thread = value.literal;
    if (key == "dur") event_.duration = value.number();
    if (key == "ts") {
      event_.start = value.literal;
      event_.start_text = value.text;
    }
  }

  void take_argument(std::string_view key, const JsonScalar& value) {
    if (key == "name") event_.thread_name = value.text;
    if (key == "Task Type") event_.task_type = value.text;
    if (key == "data_type") event_.data_type = value.text;
    if (key == "link type") event_.link_type = value.text;
    if (key == "alg_type") event_.has_algorithm = true;
    if (key == "count") event_.count = value.literal;
    if (key == "rank_size") event_.group_size = value.literal;
    if (key == "size(Byte)") event_.bytes = value.literal;
    if (key == "src rank" && !value.is_string) event_.from = rank_of(value.literal);
    if (key == "dst rank" && !value.is_string) event_.to = rank_of(value.literal);
  }

  Seconds start() const {
    const JsonScalar written{event_.start_text, event_.start, !event_.start_text.empty()};
    return timestamp_of(written.number(), microsecond);
  }
  Seconds duration() const { return duration_of(event_.duration, microsecond); }
  Thread thread() const { return {event_.process, event_.thread}; }

  void add_span() {
    constexpr std::string_view step_mark = "ProfilerStep#";
    const std::string_view name = event_.name;
    if (name.starts_with(step_mark)) {
      rank_.step_starts[start()] = step_number(name.substr(step_mark.size()));
    } else if (event_.from && event_.to) {
      add_task();
    } else if (!event_.task_type.empty()) {
      if (is_compute_task(event_.task_type) && !is_communication_kernel(name)) {
        tasks_.push_back({start(), duration()});
      }
    } else if (event_.has_algorithm || (!event_.has_category && name.starts_with("hcom_"))) {
      add_call();
    } else if (!event_.has_category && name == "Computing") {
      rank_.kernels.push_back({start(), duration()});
    }
  }

  /// Later releases put the communicator's name in that of its thread: "Group NAME Communication".
  void name_thread() {
    constexpr std::string_view before = "Group ";
    constexpr std::string_view after = " Communication";
    std::string_view name = event_.thread_name;
    if (!name.starts_with(before)) return;
    name.remove_prefix(before.size());
    if (!name.ends_with(after)) return;
    name.remove_suffix(after.size());
    named_threads_[thread()] = group_id(name);
  }

  void add_call() {
    const std::optional<CallName> name = parse_call_name(event_.name);
    if (!name || (name->counter < 0 && !event_.has_algorithm)) return;
    CallRecord call{.name = *name, .start = start(), .duration = duration()};
    const auto named = named_threads_.find(thread());
    if (named != named_threads_.end() && named->second % short_ids == name->group) {
      call.name.group = named->second;
    }
    set_arguments(call, event_.data_type, event_.count);
    if (const auto size = rank_of(event_.group_size); size > 0) {
      records_.groups[call.name.group].size = *size;
    }
    group_of_thread_[thread()] = call.name.group;
    rank_.calls.push_back(call);
  }

  /// Signals count too, with no bytes: they show who is in the group.
  void add_task() {
    const Rank from = event_.from.value_or(0);
    const Rank to = event_.to.value_or(0);
    LinkRecord& sums = transfers_[{thread(), from, to}];
    sums.from = from;
    sums.to = to;
    sums.is_rdma |= is_rdma(event_.link_type);
    // An RDMA task only posts its transfer, so its duration says nothing of the link.
    if (event_.name != "Memcpy" && event_.name != "Reduce_Inline") return;
    sums.bytes += bytes_of(event_.bytes, 1);
    sums.time += duration();
  }

  TraceEvent event_;
  Records records_;
  RankRecords rank_;
  /// The kernels themselves. The profiler's own union of them, "Computing", is used if it is there.
  std::vector<Kernel> tasks_;
  std::map<Thread, GroupId> named_threads_;
  std::map<Thread, GroupId> group_of_thread_;
  std::map<std::tuple<Thread, Rank, Rank>, LinkRecord> transfers_;
};

}  // namespace

Records read_trace(std::istream& json) {
  TraceReader reader;
  stream_json(json, reader);
  return std::move(reader).finish();
}

}  // namespace plait::replay::profile
