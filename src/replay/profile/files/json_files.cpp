// The profiler's JSON files other than the trace. Releases and tools nest the same objects under
// different keys, so each reader finds its objects by their own keys, and then looks upwards.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text/units.hpp"
#include "core/text/words.hpp"
#include "plait/error.hpp"
#include "replay/profile/files/fields.hpp"
#include "replay/profile/files/json_stream.hpp"
#include "replay/profile/files/readers.hpp"

namespace plait::replay::profile {
namespace {

int step_above(JsonPath path) {
  const auto key = std::ranges::find_if(path, [](auto& name) { return name.starts_with("step"); });
  return key == path.end() ? no_step : step_number(*key);
}

/// Cluster output has a set of ranks, or "p2p", above the steps.
bool is_cluster_output(JsonPath path) { return path[0].starts_with('(') || path[0] == "p2p"; }

/// A visitor that collects records, and refuses a file in which it knew none of the values.
class RecordReader : public JsonVisitor {
 public:
  Records read(std::istream& json, std::string_view expected) {
    stream_json(json, *this);
    if (saw_value_ && !knew_value_) {
      throw InputError(fmt::format("it is JSON, but not the profiler's: it has no {}", expected));
    }
    return std::move(records_);
  }

  void on_value(JsonPath path, const JsonScalar& value) final {
    saw_value_ = true;
    knew_value_ |= !path.empty() && take(path, value);
  }

 protected:
  /// Returns whether the value is one of this format.
  virtual bool take(JsonPath path, const JsonScalar& value) = 0;
  Records& records() { return records_; }

 private:
  Records records_;
  bool saw_value_ = false;
  bool knew_value_ = false;
};

class CommunicationReader : public RecordReader {
  bool take(JsonPath path, const JsonScalar& value) override {
    const auto section = std::ranges::find_if(path, [](const std::string& key) {
      return key == "Communication Time Info" || key == "Communication Bandwidth Info";
    });
    if (section == path.end() || section == path.begin()) return false;
    call_depth_ = section - path.begin();
    const JsonPath inner = path.subspan(call_depth_ + 1);
    if (inner.size() == 1) take_time(inner[0], value);
    if (inner.size() >= 2) take_transfers(inner, value);
    return true;
  }

  void take_time(const std::string& key, const JsonScalar& value) {
    if (key == "Start Timestamp(us)") start_ = value.number();
    if (key == "Elapse Time(ms)") elapsed_ = value.number();
    if (key == "Wait Time(ms)") call_.signal_wait = duration_of(value.number(), millisecond);
  }

  void take_transfers(JsonPath inner, const JsonScalar& value) {
    call_.lists_transfers = true;
    Transfers* const sums = transfers_named(call_, inner[0]);
    if (sums == nullptr) return;
    if (inner[1] == "Transit Size(MB)") sums->bytes += bytes_of(value.number(), megabyte);
    if (inner[1] == "Transit Time(ms)") sums->time += duration_of(value.number(), millisecond);
    if (inner[1] == "Size Distribution" && inner.size() > 2) {
      sums->largest = std::max(sums->largest, bytes_of(text::parse_number(inner[2]), megabyte));
    }
  }

  void on_end(JsonPath path) override {
    if (path.empty() || path.size() != call_depth_) return;
    add_call(path);
    call_ = {};
    start_ = elapsed_ = std::nullopt;
    call_depth_ = 0;
  }

  void add_call(JsonPath path) {
    const std::optional<Rank> rank = rank_of(whole_number(path.back()).value_or(-1));
    const std::string& written = path[path.size() - (rank && path.size() > 1 ? 2 : 1)];
    const std::optional<CallName> name = parse_call_name(written);
    if (!name) return;
    if (!start_ || !elapsed_) {
      throw InputError(fmt::format("{} has no '{}'", text::quote(written),
                                   start_ ? "Elapse Time(ms)" : "Start Timestamp(us)"));
    }
    call_.name = *name;
    call_.step = step_above(path);
    call_.start = timestamp_of(*start_, microsecond);
    call_.duration = duration_of(*elapsed_, millisecond);
    records().ranks[rank.value_or(own_rank)].calls.push_back(call_);
    if (path[0].starts_with('(') && !records().groups.contains(name->group)) {
      records().groups[name->group].seen = ranks_of(path[0]);
    }
  }

  CallRecord call_;
  std::optional<double> start_;
  std::optional<double> elapsed_;
  /// The length of the path of the call that is being read, or 0.
  std::size_t call_depth_ = 0;
};

class MatrixReader : public RecordReader {
  bool take(JsonPath path, const JsonScalar& value) override {
    if (path.size() < 3) return false;
    if (path.back() == "Transport Type") {
      is_rdma_ = is_rdma(value.text);
    } else if (path.back() == "Transit Size(MB)") {
      bytes_ = bytes_of(value.number(), megabyte);
    } else if (path.back() == "Transit Time(ms)") {
      time_ = duration_of(value.number(), millisecond);
    } else {
      return false;
    }
    return path[path.size() - 2].find('-') != std::string::npos;
  }

  void on_end(JsonPath path) override {
    const std::optional<double> bytes = std::exchange(bytes_, std::nullopt);
    if (!bytes || path.size() < 2) return;
    const std::vector<std::string_view> ends = text::split(path.back(), '-');
    std::optional<LinkRecord> link = link_named(path[path.size() - 2]);
    if (!link || ends.size() != 2) return;
    const std::optional<Rank> from = rank_of(whole_number(ends[0]).value_or(-1));
    const std::optional<Rank> to = rank_of(whole_number(ends[1]).value_or(-1));
    if (!from || !to) return;
    link->step = step_above(path);
    link->from = *from;
    link->to = *to;
    link->is_global = is_cluster_output(path);
    link->is_rdma = std::exchange(is_rdma_, false);
    link->bytes = *bytes;
    link->time = std::exchange(time_, 0);
    records().ranks[link->is_global ? *from : own_rank].links.push_back(*link);
  }

  std::optional<double> bytes_;
  Seconds time_ = 0;
  bool is_rdma_ = false;
};

class SettingsReader : public RecordReader {
  bool take(JsonPath path, const JsonScalar& value) override {
    const std::string& top = path.front();
    const std::string& key = path.back();
    if (top == "rank_id" || (top == "distributed_args" && key == "rank")) {
      records().rank = rank_of(value.number());
    } else if (top == "distributed_args" && key == "world_size") {
      records().world_size = rank_of(value.number() - 1).value_or(-1) + 1;
    } else if (key == "_profiler_level" || key == "profiler_level") {
      records().level = value.text;
    } else if (top == "ENV_VARIABLES" && !value.text.empty()) {
      records().variables[key] = value.text;
    } else if (top == "parallel_group_info" && path.size() >= 3) {
      GroupRecord& group = records().groups[group_id(path[1])];
      if (key == "group_name") group.role = value.text;
      if (path[2] == "global_ranks") add_rank(group.members, value);
    } else if (top == "comm_group_parallel_info" && path.size() >= 3) {
      if (key == "group_name") listed_id_ = group_id(value.text);
      if (key == "pg_name") listed_.role = value.text;
      if (path[2] == "rank_set") add_rank(listed_.seen, value);
    } else if (top == "collective" && path.size() == 3) {
      add_rank(listed_.seen, value);
    }
    // Users add keys of their own to the metadata, so no key shows that a file is foreign.
    return true;
  }

  static void add_rank(std::vector<Rank>& ranks, const JsonScalar& value) {
    const std::optional<Rank> rank = rank_of(value.number());
    if (!rank) throw InputError(fmt::format("{} is not a plausible rank", value.number()));
    ranks.push_back(*rank);
  }

  void on_end(JsonPath path) override {
    if (path.size() != 2 || listed_.seen.empty()) return;
    std::ranges::sort(listed_.seen);
    if (listed_id_) {
      records().groups[*listed_id_] = listed_;
    } else {
      records().member_lists.push_back(listed_.seen);
    }
    listed_ = {};
    listed_id_.reset();
  }

  /// The entry of communication_group.json that is being read.
  GroupRecord listed_;
  std::optional<GroupId> listed_id_;
};

}  // namespace

Records read_communication(std::istream& json) {
  return CommunicationReader().read(json, "'Communication Time Info'");
}

Records read_matrix(std::istream& json) {
  return MatrixReader().read(json, "link with a 'Transit Size(MB)'");
}

Records read_settings(std::istream& json) { return SettingsReader().read(json, "keys"); }

}  // namespace plait::replay::profile
